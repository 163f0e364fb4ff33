// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace cmxx::transfer {

/// The calls that cmxx makes to NVIDIA's driver. It is loaded at run time, so they are declared
/// here, and the build needs no CUDA.
struct Cuda {
    using Status = int;
    using Device = int;
    using Pointer = std::uint64_t;

    static constexpr int dma_buf_handle = 1;

    /// Loads and starts the driver the first time.
    static const Cuda& driver();

    void check(Status status, const std::string& action) const;

    Status (*init)(unsigned flags);
    Status (*error_string)(Status, const char** text);
    Status (*device_count)(int* count);
    Status (*device_by_number)(Device*, int number);
    Status (*device_by_pci_address)(Device*, const char* address);
    Status (*device_pci_address)(char* address, int size, Device);
    Status (*device_name)(char* name, int size, Device);
    Status (*retain_context)(void** context, Device);
    Status (*release_context)(Device);
    Status (*use_context)(void* context);
    Status (*synchronize)();
    Status (*allocate)(Pointer*, std::size_t size);
    Status (*free)(Pointer);
    Status (*allocate_pinned)(void** memory, std::size_t size);
    Status (*free_pinned)(void* memory);
    Status (*fill)(Pointer, unsigned char value, std::size_t size);
    Status (*upload)(Pointer to, const void* from, std::size_t size);
    Status (*download)(void* to, Pointer from, std::size_t size);
    /// Null before CUDA 11.7.
    Status (*export_range)(void* handle, Pointer, std::size_t size, int type, std::uint64_t flags);
};

} // namespace cmxx::transfer
