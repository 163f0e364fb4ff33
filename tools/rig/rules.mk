# SPDX-License-Identifier: GPL-2.0
# What only `make bench` needs, which builds each when a row asks for it.

build/bin/bench_qps: rig_link := -libverbs -lfmt
build/bin/bench_profile.so: rig_link := -shared -fPIC
build/bin/bench_qps: tools/rig/bench_qps.cpp
build/bin/bench_profile.so: tools/rig/bench_profile.cpp

build/bin/bench_qps build/bin/bench_profile.so: tools/rig/rules.mk
	@echo '  CXX     $@'
	@mkdir -p $(@D)
	@$(CXX) $(program_flags) -O2 -Itools $(CPPFLAGS) $(CXXFLAGS) $(LDFLAGS) -o $@ \
		$(filter %.cpp,$^) $(rig_link)
