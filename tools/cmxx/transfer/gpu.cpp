// SPDX-License-Identifier: GPL-2.0
#include "transfer/gpu.hpp"

#include "error.hpp"

#include <array>
#include <cstring>

namespace cmxx::transfer {
namespace {

Cuda::Device find_gpu(const std::string& pci_address)
{
    Cuda::Device device = 0;
    if (Cuda::driver().device_by_pci_address(&device, pci_address.c_str()) == 0)
        return device;
    std::string others;
    for (const std::string& address : gpu_addresses())
        others += ' ' + address;
    fail("no GPU at {}; this host has{}", pci_address, others.empty() ? " none" : others);
}

} // namespace

std::vector<std::string> gpu_addresses()
{
    const Cuda& cuda = Cuda::driver();
    const std::string action = "cannot list the GPUs";
    int count = 0;
    cuda.check(cuda.device_count(&count), action);
    std::vector<std::string> addresses;
    for (int number = 0; number < count; ++number) {
        Cuda::Device device = 0;
        std::array<char, 32> address = {};
        cuda.check(cuda.device_by_number(&device, number), action);
        cuda.check(cuda.device_pci_address(address.data(), address.size() - 1, device), action);
        addresses.emplace_back(address.data());
    }
    return addresses;
}

GpuMemory::GpuMemory(const std::string& pci_address, std::size_t size) : size_(size)
{
    const Cuda::Device device = find_gpu(pci_address);
    const std::string action = "cannot use the GPU at " + pci_address;
    std::array<char, 256> model = {};
    cuda_.check(cuda_.device_name(model.data(), model.size() - 1, device), action);
    name_ = fmt::format("{} ({})", pci_address, model.data());

    void* context = nullptr;
    cuda_.check(cuda_.retain_context(&context, device), action);
    context_ = Release(nullptr, [device](void*) { Cuda::driver().release_context(device); });
    cuda_.check(cuda_.use_context(context), action);

    cuda_.check(cuda_.allocate(&address_, size), "cannot allocate GPU memory");
    allocation_ = Release(nullptr, [address = address_](void*) { Cuda::driver().free(address); });
    // A reading peer must not see what the memory held before.
    cuda_.check(cuda_.fill(address_, 0, size), action);
    cuda_.check(cuda_.synchronize(), action);
    for_files_ = pin();
}

FileDescriptor GpuMemory::export_dma_buf() const
{
    if (!cuda_.export_range)
        fail("NVIDIA's driver is too old to export a dma-buf");
    int number = -1;
    cuda_.check(cuda_.export_range(&number, address_, size_, Cuda::dma_buf_handle, 0),
                "the GPU exports no dma-buf");
    return FileDescriptor(number);
}

std::span<char> GpuMemory::stage()
{
    for_network_ = pin();
    return {for_network_.get(), size_};
}

std::span<char> GpuMemory::draft(std::size_t offset, std::size_t length)
{
    return {for_files_.get() + offset, length};
}

void GpuMemory::publish(std::size_t offset, std::size_t length)
{
    upload(for_files_.get(), offset, length);
    if (for_network_)
        download(for_network_.get(), offset, length);
}

std::string_view GpuMemory::fetch(std::size_t offset, std::size_t length)
{
    if (for_network_)
        upload(for_network_.get(), offset, length);
    download(for_files_.get(), offset, length);
    return {for_files_.get() + offset, length};
}

std::shared_ptr<char> GpuMemory::pin() const
{
    void* memory = nullptr;
    cuda_.check(cuda_.allocate_pinned(&memory, size_), "cannot pin host memory for the GPU");
    std::memset(memory, 0, size_);
    return {static_cast<char*>(memory), cuda_.free_pinned};
}

// The host memory is pinned, so each copy is complete when its call returns.
void GpuMemory::upload(const char* host, std::size_t offset, std::size_t length) const
{
    cuda_.check(cuda_.upload(address_ + offset, host + offset, length), "cannot copy to the GPU");
}

void GpuMemory::download(char* host, std::size_t offset, std::size_t length) const
{
    cuda_.check(cuda_.download(host + offset, address_ + offset, length),
                "cannot copy from the GPU");
}

} // namespace cmxx::transfer
