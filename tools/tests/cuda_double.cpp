// SPDX-License-Identifier: GPL-2.0
// A stand-in for libcuda.so.1, with one GPU at 0000:3b:00.0. Its memory is a file in memory, and
// its pointers fault if the CPU follows them. At exit it prints what was copied and what leaked.
//
// CUDA_DOUBLE picks a behaviour: no-device, no-memory, no-dma-buf, or corrupt. Under LD_PRELOAD it
// also lets rxe register its dma-buf.
#include <infiniband/verbs.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

enum Status {
    success = 0,
    invalid_value = 1,
    out_of_memory = 2,
    not_initialized = 3,
    no_device = 100,
    invalid_device = 101,
    invalid_context = 201,
    not_supported = 801,
};

constexpr const char* pci_address = "0000:3B:00.0";
constexpr std::uint64_t base = 0x7'0000'0000; // nothing is mapped there

bool behaves(std::string_view behaviour)
{
    const char* chosen = std::getenv("CUDA_DOUBLE");
    return chosen && behaviour == chosen;
}

struct Gpu {
    bool started = false;
    bool current = false;
    int held = 0;
    int file = -1;
    char* bytes = nullptr;
    std::size_t size = 0;
    std::size_t uploaded = 0;
    std::size_t downloaded = 0;

    ~Gpu()
    {
        if (started)
            std::fprintf(stderr, "double: up %zu down %zu leaked %d\n", uploaded, downloaded, held);
    }

    [[nodiscard]] Status admit(std::uint64_t pointer, std::size_t length) const
    {
        if (!current)
            return invalid_context;
        return pointer >= base && pointer + length <= base + size ? success : invalid_value;
    }
} gpu;

} // namespace

extern "C" {

Status cuInit(unsigned)
{
    gpu.started = !behaves("no-device");
    return gpu.started ? success : no_device;
}

Status cuGetErrorString(Status status, const char** text)
{
    *text = status == no_device ? "the double has no device" : "the double refuses";
    return success;
}

Status cuDeviceGetCount(int* count)
{
    *count = 1;
    return gpu.started ? success : not_initialized;
}

Status cuDeviceGet(int* device, int number)
{
    *device = 0;
    return number == 0 ? success : invalid_device;
}

Status cuDeviceGetByPCIBusId(int* device, const char* address)
{
    return cuDeviceGet(device, strcasecmp(address, pci_address));
}

Status cuDeviceGetPCIBusId(char* address, int size, int)
{
    std::snprintf(address, size, "%s", pci_address);
    return success;
}

Status cuDeviceGetName(char* name, int size, int)
{
    std::snprintf(name, size, "test double");
    return success;
}

Status cuDevicePrimaryCtxRetain(void** context, int)
{
    *context = &gpu;
    ++gpu.held;
    return success;
}

Status cuDevicePrimaryCtxRelease_v2(int)
{
    --gpu.held;
    gpu.current = false;
    return success;
}

Status cuCtxSetCurrent(void* context)
{
    gpu.current = context == &gpu;
    return success;
}

Status cuCtxSynchronize()
{
    return gpu.admit(base, 0);
}

Status cuMemAlloc_v2(std::uint64_t* pointer, std::size_t size)
{
    if (!gpu.current)
        return invalid_context;
    gpu.file = memfd_create("gpu", 0);
    if (behaves("no-memory") || ftruncate(gpu.file, size) != 0)
        return out_of_memory;
    gpu.bytes =
        static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, gpu.file, 0));
    gpu.size = size;
    std::memset(gpu.bytes, 'X', size); // an earlier user's data
    *pointer = base;
    ++gpu.held;
    return success;
}

Status cuMemFree_v2(std::uint64_t pointer)
{
    const Status status = gpu.admit(pointer, gpu.size);
    gpu.held -= status == success;
    return status;
}

Status cuMemAllocHost_v2(void** memory, std::size_t size)
{
    if (!gpu.current)
        return invalid_context;
    *memory = std::aligned_alloc(getpagesize(), size);
    ++gpu.held;
    return success;
}

Status cuMemFreeHost(void* memory)
{
    if (!gpu.current)
        return invalid_context;
    std::free(memory);
    --gpu.held;
    return success;
}

Status cuMemsetD8_v2(std::uint64_t pointer, unsigned char value, std::size_t length)
{
    if (const Status status = gpu.admit(pointer, length))
        return status;
    std::memset(gpu.bytes + (pointer - base), value, length);
    return success;
}

Status cuMemcpyHtoD_v2(std::uint64_t to, const void* from, std::size_t length)
{
    if (const Status status = gpu.admit(to, length))
        return status;
    std::memcpy(gpu.bytes + (to - base), from, length);
    if (behaves("corrupt") && length > 0)
        gpu.bytes[to - base] ^= 1;
    gpu.uploaded += length;
    return success;
}

Status cuMemcpyDtoH_v2(void* to, std::uint64_t from, std::size_t length)
{
    if (const Status status = gpu.admit(from, length))
        return status;
    std::memcpy(to, gpu.bytes + (from - base), length);
    gpu.downloaded += length;
    return success;
}

Status cuMemGetHandleForAddressRange(int* handle, std::uint64_t pointer, std::size_t length,
                                     int type, std::uint64_t)
{
    if (behaves("no-dma-buf") || type != 1)
        return not_supported;
    if (const Status status = gpu.admit(pointer, length))
        return status;
    *handle = dup(gpu.file);
    return success;
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova,
                          int fd, int access)
{
    void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    return pages == MAP_FAILED ? nullptr : ibv_reg_mr_iova2(pd, pages, length, iova, access);
}

} // extern "C"
