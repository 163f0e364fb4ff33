# SPDX-License-Identifier: GPL-2.0
# Test programs that are made of the parts of cmxx, and a test double of the CUDA driver.

TOOLS += build/bin/cmxx-gpu-test build/cuda-double/libcuda.so.1

gpu_test_objects := $(patsubst %.cpp,build/gpu-test/%.o,tools/cmxx/tests/gpu_test.cpp \
	$(addprefix tools/cmxx/,text.cpp transfer/cuda.cpp transfer/gpu.cpp))

# It needs only the C library, so that it can be copied to a host that has a GPU.
build/bin/cmxx-gpu-test: $(gpu_test_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -static-libstdc++ -static-libgcc -o $@ $^

build/gpu-test/%.o: %.cpp tools/cmxx/tests/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) $(cmxx_flags) -DFMT_HEADER_ONLY $(CPPFLAGS) $(CXXFLAGS) -O0 -MMD -MP -c -o $@ $<

build/cuda-double/libcuda.so.1: tools/tests/cuda_double.cpp tools/cmxx/tests/rules.mk
	@echo '  CXX     $<'
	@mkdir -p $(@D)
	@$(CXX) $(cmxx_flags) $(CPPFLAGS) $(CXXFLAGS) $(LDFLAGS) -shared -fPIC -Wl,-soname,$(@F) \
		-o $@ $< -libverbs

peer_programs := build/bin/cmxx-rogue-peer build/bin/cmxx-raw-writes build/bin/cmxx-steps
peer_objects := $(filter-out $(addprefix build/tools/cmxx/,main.o bench/% inspect/%),$(cmxx_objects))
TOOLS += $(peer_programs)

build/bin/cmxx-rogue-peer: build/tools/cmxx/tests/rogue_peer.o
build/bin/cmxx-raw-writes: build/tools/cmxx/tests/raw_writes.o
build/bin/cmxx-steps: build/tools/cmxx/tests/steps.o
$(peer_programs): $(peer_objects)
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ $(cmxx_libraries)

# cmxx itself, with made-up records in place of the kernel's.
TOOLS += build/bin/cmxx-on-future-kernel
build/bin/cmxx-on-future-kernel: build/tools/cmxx/tests/future_kernel.o \
		$(filter-out %/inspect/kernel.o,$(cmxx_objects))
	@echo '  LD      $@'
	@mkdir -p $(@D)
	@$(CXX) $(LDFLAGS) -o $@ $^ $(cmxx_libraries)

-include $(gpu_test_objects:.o=.d) $(wildcard build/tools/cmxx/tests/*.d)
