# make install, uninstall, dist and deb.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/km
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions

TOOL_NAMES = $(notdir $(TOOLS))
MAN_PAGES = $(notdir $(wildcard man/*.[1-9]))
DOCUMENTS = $(wildcard README.md CHANGELOG.md) \
	$(shell find $(wildcard docs examples) -type f ! -name '*.pyc')
BASH_COMPLETIONS = $(TOOL_NAMES:%=$(BUILD)/completions/%)
ZSH_COMPLETIONS = $(TOOL_NAMES:%=$(BUILD)/completions/_%)
DIST_FILES = $(wildcard Makefile *.md .ci .clang-format .clang-tidy .flake8 .shellcheckrc mypy.ini \
	cmd docs examples lib man mk scripts tests)

.PHONY: completions install uninstall dist deb

completions: $(BASH_COMPLETIONS) $(ZSH_COMPLETIONS)

$(BASH_COMPLETIONS): $(BUILD)/completions/%: $(BUILD)/bin/% scripts/completions
	@mkdir -p $(@D)
	scripts/completions bash $< >$@

$(ZSH_COMPLETIONS): $(BUILD)/completions/_%: $(BUILD)/bin/% scripts/completions
	@mkdir -p $(@D)
	scripts/completions zsh $< >$@

# mkdir, as install -d would change the mode of a directory that is already there.
install: all completions
	umask 022 && mkdir -p "$(DESTDIR)$(BINDIR)" "$(DESTDIR)$(BASHDIR)" "$(DESTDIR)$(ZSHDIR)"
	install -m 755 $(TOOLS) "$(DESTDIR)$(BINDIR)"
	install -m 644 $(BASH_COMPLETIONS) "$(DESTDIR)$(BASHDIR)"
	install -m 644 $(ZSH_COMPLETIONS) "$(DESTDIR)$(ZSHDIR)"
	for page in $(MAN_PAGES); do \
		install -D -m 644 man/$$page "$(DESTDIR)$(MANDIR)/man$${page##*.}/$$page" || exit; \
	done
	for file in $(DOCUMENTS); do \
		if [ -x $$file ]; then mode=755; else mode=644; fi; \
		install -D -m $$mode $$file "$(DESTDIR)$(DOCDIR)/$$file" || exit; \
	done

uninstall:
	for tool in $(TOOL_NAMES); do \
		rm -f "$(DESTDIR)$(BINDIR)/$$tool" "$(DESTDIR)$(BASHDIR)/$$tool" \
			"$(DESTDIR)$(ZSHDIR)/_$$tool" || exit; \
	done
	for page in $(MAN_PAGES); do rm -f "$(DESTDIR)$(MANDIR)/man$${page##*.}/$$page" || exit; done
	for file in $(DOCUMENTS); do rm -f "$(DESTDIR)$(DOCDIR)/$$file" || exit; done
	[ ! -d "$(DESTDIR)$(DOCDIR)" ] || find "$(DESTDIR)$(DOCDIR)" -type d -empty -delete

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/km-$(VERSION).tar.gz --sort=name --owner=0 --group=0 \
		--numeric-owner --mode=u=rwX,go=rX --exclude=__pycache__ \
		--transform 's|^|km-$(VERSION)/|S' $(DIST_FILES)

deb: all completions
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions
	scripts/package-deb $(BUILD)/deb $(VERSION) $(BUILD)
