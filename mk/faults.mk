# The library that tests/faults.bats preloads. It must not bring a sanitizer's allocator along.

checks: $(BUILD)/checks/fault-shim.so

$(BUILD)/checks/fault-shim.so: tests/faults/shim.c
	@mkdir -p $(@D)
	$(CC) $(KM_CPPFLAGS) $(filter-out -fsanitize%,$(CFLAGS)) $(KM_CFLAGS) -fPIC -shared -o $@ $< -ldl
