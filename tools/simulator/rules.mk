# SPDX-License-Identifier: GPL-2.0
# The simulator, which runs the modules' own protocol code.

TOOLS += build/bin/cmxx-simulate

simulator_sources := $(wildcard tools/simulator/*.cpp tools/simulator/chaos/*.cpp \
	mad/proto/*.cpp mad/wire/*.cpp)
simulator_objects := $(simulator_sources:%.cpp=build/simulator/%.o)
simulator_flags := $(program_flags) -fno-strict-aliasing -Iinclude -I.
simulator_optimize := -O2

build/simulator/tools/simulator/main.o: simulator_optimize := -O0

build/bin/cmxx-simulate: $(simulator_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ -lfmt

build/simulator/%.o: %.cpp tools/simulator/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) $(simulator_flags) $(simulator_optimize) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

-include $(simulator_objects:.o=.d)
