# SPDX-License-Identifier: GPL-2.0
# verbs-test, which checks a ConnectX card and its driver for the guest tests.

TOOLS += build/bin/verbs-test

verbs_objects := $(patsubst %.cpp,build/%.o,$(wildcard tools/tests/verbs/*.cpp))

build/bin/verbs-test: $(verbs_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lmlx4 -lfmt

# Unoptimised, it builds in half the time, and it mostly waits for the card.
build/tools/tests/verbs/%.o: tools/tests/verbs/%.cpp tools/tests/verbs/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) -std=c++20 -Wall -Wextra -Werror -Wno-missing-field-initializers -Itools -Iinclude -I. \
		$(CPPFLAGS) $(CXXFLAGS) -O0 -MMD -MP -c -o $@ $<

-include $(verbs_objects:.o=.d)
