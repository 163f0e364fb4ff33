// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/cuda.hpp"
#include "transfer/file.hpp"
#include "transfer/memory.hpp"

#include <memory>
#include <vector>

namespace cmxx::transfer {

std::vector<std::string> gpu_addresses();

/// Zeroed memory on a GPU. An RDMA device reaches it through export_dma_buf() or through stage().
class GpuMemory final : public Memory {
public:
    GpuMemory(const std::string& pci_address, std::size_t size);

    [[nodiscard]] FileDescriptor export_dma_buf() const;
    /// Pinned host memory for the RDMA device to use instead. publish() and fetch() then copy
    /// between it and the GPU.
    std::span<char> stage();

    std::span<char> draft(std::size_t offset, std::size_t length) override;
    void publish(std::size_t offset, std::size_t length) override;
    std::string_view fetch(std::size_t offset, std::size_t length) override;

    [[nodiscard]] Cuda::Pointer address() const { return address_; }
    /// The GPU's PCI address and model.
    [[nodiscard]] const std::string& name() const { return name_; }

private:
    /// Runs its deleter when it goes, whatever the driver's handle looks like.
    using Release = std::shared_ptr<void>;

    [[nodiscard]] std::shared_ptr<char> pin() const;
    void upload(const char* host, std::size_t offset, std::size_t length) const;
    void download(char* host, std::size_t offset, std::size_t length) const;

    const Cuda& cuda_ = Cuda::driver();
    std::size_t size_;
    std::string name_;
    Release context_;
    Cuda::Pointer address_ = 0;
    Release allocation_;
    std::shared_ptr<char> for_files_;
    std::shared_ptr<char> for_network_; // only when staging
};

} // namespace cmxx::transfer
