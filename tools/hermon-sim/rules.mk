# SPDX-License-Identifier: GPL-2.0
# The model of a ConnectX card and its fabric.

TOOLS += build/bin/hermon-sim

hermon_sim_sources := $(shell find tools/hermon-sim -name '*.cpp' -not -path '*/test/*')
hermon_sim_objects := $(hermon_sim_sources:%.cpp=build/%.o)
hermon_sim_flags := $(program_flags) -Itools/hermon-sim -Itools -Iinclude -I.
hermon_sim_optimize := -O1

# Optimising CLI11 and the JSON library takes long and gains nothing.
$(addprefix build/tools/hermon-sim/,options.o control.o): hermon_sim_optimize := -O0

build/bin/hermon-sim: $(hermon_sim_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ -lfmt -lpcap

build/tools/hermon-sim/%.o: tools/hermon-sim/%.cpp tools/hermon-sim/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) $(hermon_sim_flags) $(hermon_sim_optimize) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

-include $(hermon_sim_objects:.o=.d)
-include tools/hermon-sim/card/test/rules.mk
