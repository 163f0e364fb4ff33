// SPDX-License-Identifier: GPL-2.0
#include "transfer/cuda.hpp"

#include "error.hpp"

#include <dlfcn.h>

namespace cmxx::transfer {
namespace {

Cuda load()
{
    // It is never unloaded: the driver starts threads.
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        fail("no GPU: NVIDIA's driver cannot be loaded ({})", dlerror());

    const auto find = [&]<typename Call>(Call*& call, const char* name, bool needed = true) {
        call = reinterpret_cast<Call*>(dlsym(library, name));
        if (!call && needed)
            fail("NVIDIA's driver is too old: it lacks {}", name);
    };
    Cuda cuda = {};
    find(cuda.init, "cuInit");
    find(cuda.error_string, "cuGetErrorString");
    find(cuda.device_count, "cuDeviceGetCount");
    find(cuda.device_by_number, "cuDeviceGet");
    find(cuda.device_by_pci_address, "cuDeviceGetByPCIBusId");
    find(cuda.device_pci_address, "cuDeviceGetPCIBusId");
    find(cuda.device_name, "cuDeviceGetName");
    find(cuda.retain_context, "cuDevicePrimaryCtxRetain");
    find(cuda.release_context, "cuDevicePrimaryCtxRelease_v2");
    find(cuda.use_context, "cuCtxSetCurrent");
    find(cuda.synchronize, "cuCtxSynchronize");
    find(cuda.allocate, "cuMemAlloc_v2");
    find(cuda.free, "cuMemFree_v2");
    find(cuda.allocate_pinned, "cuMemAllocHost_v2");
    find(cuda.free_pinned, "cuMemFreeHost");
    find(cuda.fill, "cuMemsetD8_v2");
    find(cuda.upload, "cuMemcpyHtoD_v2");
    find(cuda.download, "cuMemcpyDtoH_v2");
    find(cuda.export_range, "cuMemGetHandleForAddressRange", false);
    cuda.check(cuda.init(0), "no GPU: NVIDIA's driver does not start");
    return cuda;
}

} // namespace

const Cuda& Cuda::driver()
{
    static const Cuda cuda = load();
    return cuda;
}

void Cuda::check(Status status, const std::string& action) const
{
    if (status == 0)
        return;
    const char* text = nullptr;
    error_string(status, &text);
    fail("{}: {} (CUDA error {})", action, text ? text : "unknown", status);
}

} // namespace cmxx::transfer
