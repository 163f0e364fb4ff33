# SPDX-License-Identifier: GPL-2.0
#
# C++ for kbuild. A Kbuild file includes this and then calls
#
#     $(eval $(call cxx_module,NAME,C glue files,C++ files))
#
# Ordinary C++ objects that share an inline function do not link, because of ftrace's sections.
# So each file is compiled for link-time optimisation and a module's files are merged into one.

cxx_c_only := -std=% -g -gdwarf-% -Wmissing-prototypes -Wno-pointer-sign -Wno-override-init \
	-fconserve-stack -Wstrict-prototypes -Wdeclaration-after-statement \
	$(addprefix -Werror=,strict-prototypes implicit-% incompatible-pointer-types designated-init)

# From GCC 15 on, braces clear only a union's first member without this, and Linux 6.1 lacks it.
cxx_clear_unions := $(call cc-option,-fzero-init-padding-bits=all)

# The kernel's own compiler, whose flags these are, and not whichever g++ is first on the PATH.
cxx_beside = $(patsubst ./%,%,$(dir $(1)))$(subst gcc,g++,$(notdir $(1)))
cxx_compiler := $(foreach word,$(CC),$(call cxx_beside,$(word)))

# -g0: pahole cannot make BTF from C++. The inlining limits suit many small functions and scopes.
cxx_command = $(cxx_compiler) $(filter-out $(cxx_c_only),$(_c_flags) $(modkern_cflags)) \
	-std=gnu++20 -ffreestanding -g0 -flto -flto-partition=one -fno-exceptions -fno-rtti \
	-fno-threadsafe-statics -fno-use-cxa-atexit -fno-gnu-unique -Wno-invalid-offsetof $(cxx_clear_unions) \
	--param=max-inline-insns-auto=120 --param=max-inline-insns-single=200 --param=inline-unit-growth=200

# Linux 6.1's objtool refuses the cold part of a function whose mangled name is over 128 bytes.
ifeq ($(VERSION).$(PATCHLEVEL),6.1)
cxx_command += -fno-reorder-blocks-and-partition
endif

# For counting lines: the optimiser would drop and merge them, and without it KASAN's frames are too
# large. Of KUnit's modules, only the copies of the product's sources count.
ifdef CMXX_COVERAGE
KASAN_SANITIZE := n
UBSAN_SANITIZE := n
cxx_command += -O0 -Wno-frame-larger-than
cxx_counters = $(if $(filter $(KBUILD_EXTMOD)/kunit/%,$(abspath $<)),,$(CFLAGS_GCOV))
endif

quiet_cmd_cxx = CXX [M] $@
      cmd_cxx = $(cxx_command) $(cxx_counters) -Wp,-MMD,$(depfile) -c -o $@ $<

# GCC leaves it to these functions to check their ranges, and on such a kernel they do not.
ifeq ($(CONFIG_KASAN_GENERIC)$(CONFIG_GENERIC_ENTRY)$(CMXX_COVERAGE),yy)
cxx_check_copies = ; $(OBJCOPY) $@ \
	$(foreach name,$(shell grep -oP '\t__asan_\Kmem(cpy|move|set)(?=\t)' $(objtree)/Module.symvers), \
		--redefine-sym $(name)=__asan_$(name))
endif

# GCC 14 gives each inline function's group a section of the same name, which Linux 6.12 refuses.
quiet_cmd_cxx_merge = LTO [M] $@
      cmd_cxx_merge = $(cxx_command) -r -nostdlib -flinker-output=nolto-rel -o $@ $(real-prereqs) \
	-Wl,--force-group-allocation $(cxx_check_copies) $(cmd_objtool)

# Without this the files get no KASAN.
$(obj)/%.lto.o: part-of-module := y
$(obj)/%.lto.o: $(src)/%.cpp FORCE
	$(call if_changed_dep,cxx)

define cxx_module
obj-m += $(1).o
$(1)-y := $(2:.c=.o) $(1)_cxx.o
targets += $(3:.cpp=.lto.o)
$$(obj)/$(1)_cxx.o: $$(addprefix $$(obj)/,$(3:.cpp=.lto.o)) FORCE
	$$(call if_changed,cxx_merge)
endef
