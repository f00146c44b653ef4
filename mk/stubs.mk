# Tests the tests: none may pass while a tool that it calls is broken.

.PHONY: test-stubs
test-stubs: all checks
	scripts/stub-tools $(BUILD) $(filter %.bats,$(TESTS)) $(wildcard $(TESTS:%=%/*.bats))
