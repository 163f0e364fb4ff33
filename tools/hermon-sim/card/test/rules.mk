# SPDX-License-Identifier: GPL-2.0
# The card's test on the host, linked with the objects of hermon-sim.

TOOLS += build/bin/hermon-card-test

hermon_card_test_objects := $(patsubst %.cpp,build/%.o,$(wildcard \
	$(addprefix tools/hermon-sim/,card/test/*.cpp card/*.cpp bus/*.cpp fabric/*.cpp)))

build/bin/hermon-card-test: $(hermon_card_test_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ -lfmt

-include $(wildcard build/tools/hermon-sim/card/test/*.d)
