// SPDX-License-Identifier: GPL-2.0
/* Compiled only for its debug information, from which bindings.py writes the C++ bindings. */
#define CMXX_ROOTS
#include "kernel/glue/core.h"
#include "kernel/glue/net.h"
#include "kernel/glue/rdma.h"
#include "kernel/glue/ib_cm.h"
#include "kernel/glue/ib_cm_trace.h"
#include "kernel/glue/rdma_cm.h"
#include "kernel/glue/services.h"
#include "kernel/glue/file.h"
#include "kernel/glue/configfs.h"
#include "kernel/glue/inspection.h"
#include "kernel/glue/iwarp.h"
#include "kernel/glue/iwarp_core.h"
#include "kernel/glue/rdma_cm_trace.h"
#if IS_ENABLED(CONFIG_PCI)
#include "kernel/glue/pci.h"
#include "kernel/glue/verbs.h"
#endif
#include "kunit/bench/verbs_glue.h"
#if IS_ENABLED(CONFIG_KUNIT)
#include "kernel/glue/kunit.h"
#include "kunit/cma/glue.h"
#include "kunit/cma/iwarp/glue.h"
#include "kunit/mad/glue.h"
#endif
