// SPDX-License-Identifier: GPL-2.0
#include "transfer/ring.hpp"

#include "text.hpp"
#include "transfer/gpu.hpp"

#include <sys/mman.h>

namespace cmxx::transfer {
namespace {

/// Whole zeroed pages, so that a peer finds nothing else in them.
class HostMemory final : public Memory {
public:
    HostMemory()
    {
        void* pages =
            mmap(nullptr, ring_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        check(pages == MAP_FAILED ? -1 : 0, "cannot allocate the buffers");
        bytes_ = static_cast<char*>(pages);
    }
    HostMemory(const HostMemory&) = delete;
    HostMemory& operator=(const HostMemory&) = delete;
    ~HostMemory() override { munmap(bytes_, ring_size); }

    std::span<char> draft(std::size_t offset, std::size_t length) override
    {
        return {bytes_ + offset, length};
    }
    void publish(std::size_t, std::size_t) override {}
    std::string_view fetch(std::size_t offset, std::size_t length) override
    {
        return {bytes_ + offset, length};
    }

private:
    char* bytes_;
};

} // namespace

unsigned remote_rights(Role role)
{
    if (role == Role::respond_to_write)
        return IBV_ACCESS_REMOTE_WRITE;
    return role == Role::respond_to_read ? IBV_ACCESS_REMOTE_READ : 0;
}

Ring::Ring(ibv_pd* domain, Role role, GpuMemory* gpu)
{
    unsigned access = remote_rights(role);
    if (!is_source(role))
        access |= IBV_ACCESS_LOCAL_WRITE;
    // iWARP delivers the answer to a read as a write.
    if (role == Role::read && is_iwarp(domain->context))
        access |= IBV_ACCESS_REMOTE_WRITE;

    if (gpu) {
        memory_ = gpu;
        register_gpu(domain, *gpu, access);
    } else {
        host_ = std::make_unique<HostMemory>();
        memory_ = host_.get();
        register_host(domain, host_->draft(0, ring_size), access);
    }
}

void Ring::register_host(ibv_pd* domain, std::span<char> bytes, unsigned access)
{
    address_ = reinterpret_cast<std::uintptr_t>(bytes.data());
    region_ = register_memory(domain, bytes.data(), bytes.size(), access);
}

void Ring::register_gpu(ibv_pd* domain, GpuMemory& gpu, unsigned access)
{
    try {
        const FileDescriptor exported = gpu.export_dma_buf();
        address_ = gpu.address();
        region_.reset(
            check(ibv_reg_dmabuf_mr(domain, 0, ring_size, address_, exported.get(), access),
                  "the RDMA device takes no dma-buf"));
        note(fmt::format("GPU {}: registered directly through dma-buf", gpu.name()));
    } catch (const std::runtime_error& obstacle) {
        register_host(domain, gpu.stage(), access);
        note(fmt::format("GPU {}: staging through pinned host memory, because {}", gpu.name(),
                         obstacle.what()));
    }
}

} // namespace cmxx::transfer
