# SPDX-License-Identifier: GPL-2.0
# limits-test, which loads a guest for the soak and for the tests of the limits.

TOOLS += build/bin/limits-test

limits_objects := $(patsubst %.cpp,build/%.o,$(wildcard tools/tests/limits/*.cpp))

build/bin/limits-test: $(limits_objects) $(addprefix build/tools/tests/ucm/,address.o channel.o)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lfmt

# These two must keep up with an emulated kernel.
$(addprefix build/tools/tests/limits/,disk.o flood.o): limits_optimize := -O1

build/tools/tests/limits/%.o: tools/tests/limits/%.cpp tools/tests/limits/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) -std=c++20 -Wall -Wextra -Werror -Wno-missing-field-initializers -Iinclude -I. \
		$(limits_optimize) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

-include $(limits_objects:.o=.d)
