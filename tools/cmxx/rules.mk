# SPDX-License-Identifier: GPL-2.0
# The cmxx command.

TOOLS += build/bin/cmxx

cmxx_sources := $(filter-out tools/cmxx/tests/%,$(wildcard tools/cmxx/*.cpp tools/cmxx/*/*.cpp))
cmxx_objects := $(cmxx_sources:%.cpp=build/%.o)
cmxx_flags := $(program_flags) -Itools/cmxx -Iinclude -isystem /usr/include/libnl3
cmxx_optimize := -O2
cmxx_libraries := -lrdmacm -libverbs -lfmt -lxxhash -lnl-3 -lnl-route-3

# Parsing arguments is not worth the minute that optimising CLI11 takes.
build/tools/cmxx/main.o: cmxx_optimize := -O0

build/bin/cmxx: $(cmxx_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ $(cmxx_libraries)

build/tools/cmxx/%.o: tools/cmxx/%.cpp tools/cmxx/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) $(cmxx_flags) $(cmxx_optimize) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

-include $(cmxx_objects:.o=.d)
include tools/cmxx/tests/rules.mk
