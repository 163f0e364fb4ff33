# SPDX-License-Identifier: GPL-2.0
# The fuzzers. tools/rig/fuzz.py builds them: it knows where the bindings are, FUZZ_BINDINGS.
# With FUZZ_BUILD=quick nothing is optimised, and the model is the one that `make tools` built.

FUZZ_BUILD ?= full
FUZZ_CXX ?= clang++-19
fuzz := build/fuzz/$(FUZZ_BUILD)
fuzz_is_quick := $(filter quick,$(FUZZ_BUILD))
fuzz_objects_of = $(patsubst %.cpp,$(fuzz)/%.o,$(wildcard $(1)))

fuzz_sanitizers := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzz_flags := -std=gnu++23 -Wall -Werror -Wno-invalid-offsetof -fno-strict-aliasing \
	-gline-tables-only -D_GLIBCXX_ASSERTIONS $(if $(fuzz_is_quick),-O0,-O1) \
	-Itools/hermon-sim -Itools/cmxx -Itools -Iinclude -I.

# The pattern shows up a byte that leaves the kernel without having been written. An Address
# overlays sockaddrs that are shorter than it, so only the bytes that it touches are checked.
$(fuzz)/cma/%.o $(fuzz)/tools/fuzz/kernel/%.o: fuzz_flags += -fno-exceptions -fno-sanitize=object-size \
	-ftrivial-auto-var-init=pattern -isystem $(FUZZ_BINDINGS)

# The model's objects may come from a newer GCC than the one whose library clang would choose.
fuzz_runtime = $(shell $(CXX) -print-file-name=libstdc++.so)
fuzz_model := $(filter-out %/main.o,$(hermon_card_test_objects))

$(fuzz)/bin/mad: $(call fuzz_objects_of,tools/fuzz/kernel/mad*.cpp mad/wire/*.cpp mad/proto/*.cpp)
$(fuzz)/bin/commands: $(call fuzz_objects_of, \
	$(addprefix tools/fuzz/kernel/,commands*.cpp core.cpp) cma/user/*.cpp)
$(fuzz)/bin/portmap: $(call fuzz_objects_of, \
	$(addprefix tools/fuzz/kernel/,portmap.cpp core.cpp) cma/iwarp/portmap/*.cpp)
$(fuzz)/bin/descriptors: $(call fuzz_objects_of,tools/fuzz/descriptors.cpp \
	$(addprefix tools/cmxx/,text.cpp transfer/descriptor.cpp transfer/protocol.cpp))
$(fuzz)/bin/card: $(call fuzz_objects_of,tools/fuzz/card*.cpp) \
	$(if $(fuzz_is_quick),$(fuzz_model),$(fuzz_model:build/%=$(fuzz)/%))

$(addprefix $(fuzz)/bin/,mad commands portmap descriptors card): $(fuzz)/tools/fuzz/fuzzer.o
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(FUZZ_CXX) $(fuzz_sanitizers) -o $@ $^ -lfmt -lxxhash $(fuzz_runtime)

$(fuzz)/%.o: %.cpp tools/fuzz/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(FUZZ_CXX) $(fuzz_sanitizers) $(fuzz_flags) -MD -MP -c -o $@ $<

-include $(shell find $(fuzz) -name '*.d' 2>/dev/null)
