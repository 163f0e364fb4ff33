# SPDX-License-Identifier: GPL-2.0
# ucm-test, which writes raw commands to /dev/infiniband/rdma_cm for the guest tests.

TOOLS += build/bin/ucm-test

ucm_objects := $(patsubst %.cpp,build/%.o,$(wildcard tools/tests/ucm/*.cpp))

build/bin/ucm-test: $(ucm_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -pthread -o $@ $^ -libverbs -lfmt

build/tools/tests/ucm/%.o: tools/tests/ucm/%.cpp tools/tests/ucm/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) -std=c++20 -Wall -Wextra -Werror -Wno-missing-field-initializers -I. \
		$(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

-include $(ucm_objects:.o=.d)
