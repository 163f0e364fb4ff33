# SPDX-License-Identifier: GPL-2.0
obj-m += mad/ cma/
# The ConnectX driver needs MSI-X, and a bus that can have a card on it.
obj-$(if $(CONFIG_UML),,$(if $(CONFIG_PCI_MSI),m)) += hw/
obj-$(CMXX_KUNIT) += kunit/ kunit/stress/
obj-$(CMXX_BENCH) += kunit/bench/ kunit/starve/

subdir-ccflags-y := -I$(src) -I$(src)/include -I$(obj)/generated
subdir-ccflags-y += $(if $(CMXX_KUNIT),-DCMXX_FOR_KUNIT)

# Debian's interpreter: another on the PATH would lack pyelftools.
CMXX_PYTHON ?= /usr/bin/python3
# The root that holds the target's kernel image package.
CMXX_IMAGE ?= /

generated := $(obj)/generated/bindings.hpp $(obj)/generated/core_layout.hpp
$(addprefix $(obj)/,mad cma hw kunit kunit/bench kunit/starve kunit/stress): $(generated)

targets += tools/build/roots.o generated/bindings.hpp generated/core_layout.hpp
clean-files := generated
CFLAGS_tools/build/roots.o := -DMODULE -g -gz=none -fno-sanitize=all

quiet_cmd_bindings = BINDGEN $@
      cmd_bindings = mkdir -p $(@D); $(LD) -e0 --unresolved-symbols=ignore-all -o $@.elf $<; \
	$(CMXX_PYTHON) -B $(src)/tools/build/bindings.py $@.elf >$@; rm $@.elf

$(obj)/generated/bindings.hpp: $(obj)/tools/build/roots.o $(src)/tools/build/bindings.py FORCE
	$(call if_changed,bindings)

built_core := $(wildcard $(objtree)/drivers/infiniband/core/ib_core.ko)
core_source := $(if $(built_core),--module $(built_core),--image $(CMXX_IMAGE) $(KERNELRELEASE))

quiet_cmd_core_layout = LAYOUT  $@
      cmd_core_layout = mkdir -p $(@D); \
	$(CMXX_PYTHON) -B $(src)/tools/build/core_layout.py $(core_source) >$@

$(obj)/generated/core_layout.hpp: $(src)/tools/build/core_layout.py FORCE
	$(call if_changed,core_layout)
