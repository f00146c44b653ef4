# lib/report reads UTF-8 and measures its width with utf8proc.
KM_LDLIBS += -lutf8proc
