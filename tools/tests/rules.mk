# SPDX-License-Identifier: GPL-2.0
# The programs that the guest tests run.

# $(call test_program,NAME,FOLDER,LIBRARIES)
define test_program
TOOLS += build/bin/$(1)
build/bin/$(1): $(patsubst %.cpp,build/%.o,$(wildcard tools/tests/$(2)/*.cpp))
	@echo '  LD      $$@'
	@mkdir -p $$(@D)
	@$$(CXX) $$(LDFLAGS) -o $$@ $$^ $(3) -libverbs -lfmt
-include $(wildcard build/tools/tests/$(2)/*.d)

build/tools/tests/$(2)/%.o: tools/tests/$(2)/%.cpp tools/tests/rules.mk
	@echo '  CXX     $$<'
	@mkdir -p $$(@D)
	@$$(CXX) $(program_flags) -Wno-missing-field-initializers -Itools -Iinclude -I. \
		$$(CPPFLAGS) $$(CXXFLAGS) $$(test_optimize) -MMD -MP -c -o $$@ $$<
endef

# Unoptimised, they build in half the time. These two must keep up with an emulated kernel.
test_optimize := -O0
$(addprefix build/tools/tests/limits/,disk.o flood.o): test_optimize := -O1

# Writes raw commands to /dev/infiniband/rdma_cm.
$(eval $(call test_program,ucm-test,ucm,-pthread))
# Checks a ConnectX card and its driver.
$(eval $(call test_program,verbs-test,verbs,-lmlx4))
# Lives through each fault that fail_each.ko injects.
$(eval $(call test_program,fault-test,faults,-lrdmacm))
# Loads a guest for the soak and for the tests of the limits.
$(eval $(call test_program,limits-test,limits))
build/bin/limits-test: $(addprefix build/tools/tests/ucm/,address.o channel.o)
