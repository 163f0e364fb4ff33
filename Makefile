# SPDX-License-Identifier: GPL-2.0

KDIR ?= /lib/modules/$(shell uname -r)/build
CMXX_SOURCE ?= $(CURDIR)
CMXX_BUILD ?= $(CMXX_SOURCE)/build
export CMXX_SOURCE CMXX_BUILD

rig := tools/rig/python -m rig

.PHONY: help modules modules_install tools demo shell test lint format kunit guest-test bench clean
.PHONY: long-test plot simulate coverage stress soak faults fuzz htmldocs
.DEFAULT_GOAL := help

help: ## list these targets
	@sed -n 's/^\([a-z_-]*\):.*## /\1\t/p' Makefile | expand -t 18

# These kernels build an external module beside its sources, so each gets a tree of links to them.
kbuild_sources = $(wildcard $(addprefix $(abspath $(CMXX_SOURCE))/, \
	Kbuild include mad cma hw kunit tools/build))
is_uml = $(shell grep -sx CONFIG_UML=y $(KDIR)/.config)
release = $(or $(shell grep -sohP '"\K[^"]+' $(KDIR)/include/generated/utsrelease.h), \
	$(error no kernel headers in $(KDIR): install them, or set KDIR))
objects = $(abspath $(CMXX_BUILD))/$(if $(is_uml),uml,$(release))
kbuild = $(MAKE) --no-print-directory -C $(KDIR) M=$(objects) $(if $(is_uml),ARCH=um)
lock_objects = mkdir -p $(objects) && exec 9>$(objects)/.lock && flock 9
build_step = /usr/bin/python3 -B tools/build/$(1).py

modules: ## build the five modules for the kernel in KDIR, under build/<release>/
	$(if $(word 4,$(CMXX_SOURCE) $(CMXX_BUILD) $(KDIR)), \
		$(error kbuild cannot work in a path that has a space; `make install` and `make deb` can))
	@$(call build_step,check_kernel) $(release) $(KDIR)/.config
	+@$(lock_objects) && find $(objects) -xtype l -delete && \
	$(foreach path,$(kbuild_sources), \
		mkdir -p $(dir $(path:$(abspath $(CMXX_SOURCE))/%=$(objects)/%)) && \
		cp -rsfT $(path) $(path:$(abspath $(CMXX_SOURCE))/%=$(objects)/%) &&) \
	$(kbuild) modules && \
	{ $(call build_step,check_exports) $(KDIR)/Module.symvers $(objects)/Module.symvers || \
		{ find $(objects) -name '*.ko' -delete; false; }; }

# Debian's headers come without a signing key, or the System.map that kbuild's depmod asks for.
modules_install: modules ## install them under updates/, below INSTALL_MOD_PATH if that is set
	+@$(lock_objects) && staged=$$(mktemp -d) && trap 'rm -rf "$$staged"' EXIT && \
	$(kbuild) -s INSTALL_MOD_PATH="$$staged" CONFIG_MODULE_SIG_ALL= cmd_depmod= modules_install && \
	tools/install/cmxx-modules place "$$INSTALL_MOD_PATH" $(release) "$$staged"

.PHONY: install uninstall deb package-test readme-test
install: ## install the command and the modules, for later kernels too; takes PREFIX and DESTDIR
	@tools/install/files prepare
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) build/bin/cmxx
	@tools/install/files install

uninstall: ## undo that, and go back to Linux's modules
	@tools/install/files uninstall

deb: ## build the packages cmxx and cmxx-dkms, under build/
	@$(rig).debian packages

# From GCC 15 on, braces clear only one member of a union without this. The verbs are full of them.
clear_unions := -fzero-init-padding-bits=all
program_flags := -std=c++23 -Wall -Wextra -Werror \
	$(shell $(CXX) $(clear_unions) -fsyntax-only -xc++ /dev/null 2>/dev/null && echo $(clear_unions))

-include tools/cmxx/rules.mk
-include tools/tests/rules.mk
-include tools/simulator/rules.mk
-include tools/hermon-sim/rules.mk
-include tools/fuzz/rules.mk
-include tools/rig/rules.mk

tools: $(TOOLS) ## build the programs, under build/bin/

demo: ## boot a guest on the modules, connect over RoCE and iWARP, and compare with Linux's
	@$(rig).demo

shell: ## open a shell in that guest; ARGS="--device mlx4" gives it an InfiniBand card instead
	@$(rig).run $(if $(findstring --device,$(ARGS)),,--device rxe --device siw) $(ARGS)

test: ## lint, kunit and guest-test, with one tally
	@$(rig).check all

lint: ## check formatting, static analysis and layering; ARGS picks linters
	@$(rig).check lint $(ARGS)

format: ## format the C and C++ sources
	git ls-files -z --cached --others --exclude-standard '*.[ch]' '*.[ch]pp' | \
		xargs -0 clang-format-19 -i

htmldocs: ## build the manual with Sphinx, under build/html/
	@$(rig).manual

kunit: ## run the KUnit suites under User-Mode Linux, with KASAN and lockdep
	@$(rig).kunit $(ARGS)

guest-test: ## run the whole-system tests; ARGS goes to pytest
	@$(rig).check guest-test $(ARGS)

long-test: ## run the whole-system tests that are too slow for `make test`
	@$(rig).check guest-test -m slow $(ARGS)

debian13_tests := $(patsubst %,test_%.py,exports programs rdma_core consumers removal admin \
	differential user_commands infiniband hermon hermon_verbs)

.PHONY: debian13-test
debian13-test: ## build in a Debian 13 root, and test on its kernel and on the newest backport
	@$(rig).check guest-test -m slow test_debian13.py $(ARGS)
	@for kernel in trixie backports; do \
		$(rig).check guest-test --kernel $$kernel $(debian13_tests) $(ARGS) || exit; done

package-test: ## install, upgrade and remove the packages in clean Debian roots; ARGS goes to pytest
	@$(rig).check guest-test -m package -n0 $(ARGS)

readme-test: ## run `make demo` and `make test` as a new user of clean Debian 12 and 13; takes ARGS
	@$(rig).newcomer $(ARGS)

coverage: ## measure which lines of cma/ and mad/ the tests run; fails below 90%
	@$(rig).coverage $(ARGS)

stress: ## race every command against devices that come and go, for an hour; takes ARGS
	@$(rig).stress $(ARGS)

soak: ## a million connections beside NVMe-oF, under loss and link flaps; ARGS="--lives N --seed N"
	@$(rig).soak $(ARGS)

faults: ## fail each allocation and user copy of the modules in turn, on the checked kernel
	@$(rig).check guest-test -m slow -raP test_faults.py $(ARGS)

bench: ## time connections on these modules and on Linux's
	@$(rig).bench $(ARGS)

plot: ## draw the storms of the last benchmark into Documentation/
	@$(rig).bench_plot

simulate: build/bin/cmxx-simulate ## storms, loss and 1,000 nodes in virtual time; takes ARGS
	@$< $(ARGS)

fuzz: ## fuzz the parsers on the host, ten minutes each; ARGS="--help" lists the options
	@$(rig).fuzz $(ARGS)

clean: ## remove build/; the kernels in ~/.cache/cmxx stay
	rm -rf "$(CMXX_BUILD)"
