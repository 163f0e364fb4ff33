# SPDX-License-Identifier: GPL-2.0
# fault-test, which lives through each fault that fail_each.ko injects.

TOOLS += build/bin/fault-test

fault_objects := $(patsubst %.cpp,build/%.o,$(wildcard tools/tests/faults/*.cpp))

build/bin/fault-test: $(fault_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs -lfmt

build/tools/tests/faults/%.o: tools/tests/faults/%.cpp tools/tests/faults/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) -std=c++20 -Wall -Wextra -Werror -Wno-missing-field-initializers -Itools \
		$(CPPFLAGS) $(CXXFLAGS) -O0 -MMD -MP -c -o $@ $<

-include $(fault_objects:.o=.d)
