// SPDX-License-Identifier: GPL-2.0
/// The objects that the cases are made of. Each checks every answer that it gets.
#pragma once

#include "cmxx/owned.hpp"
#include "tests/verbs/cases.hpp"
#include "tests/verbs/expect.hpp"

#include <infiniband/verbs.h>

#include <cstdlib>
#include <vector>

namespace cmxx::verbs {

inline constexpr unsigned remote_rights =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr unsigned all_rights = remote_rights | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
inline constexpr uint32_t page_size = 4096;
inline constexpr uint32_t grh_size = sizeof(ibv_grh);
inline constexpr uint32_t usual_q_key = 0x1234abcd;

using Domain = Owned<ibv_pd, ibv_dealloc_pd>;
using AddressHandle = Owned<ibv_ah, ibv_destroy_ah>;

class Device {
public:
    explicit Device(const char* name);

    ibv_context* context() const { return context_.get(); }
    ibv_pd* domain() const { return domain_.get(); }
    Domain new_domain() const;
    ibv_port_attr port(uint8_t number) const;
    ibv_gid gid(uint8_t port) const;
    ibv_ah_attr route(uint8_t from_port, uint8_t to_port, bool global = false) const;

    /// The next event about a queue must be this one. Those about ports are passed over.
    void expect_event(ibv_event_type type, const void* queue) const;

private:
    Owned<ibv_context, ibv_close_device> context_;
    Domain domain_;
};

bool is_readable(int descriptor);

/// Some bytes, with the address and the keys by which the card knows them.
struct Slice {
    uint8_t* data;
    uint64_t address;
    uint32_t length, lkey, rkey;

    Slice part(uint32_t offset, uint32_t size) const;
    Slice first(uint32_t size) const { return part(0, size); }
    Slice from(uint32_t offset) const { return part(offset, length - offset); }
    Slice with_key(uint32_t key) const { return {data, address, length, key, key}; }
    uint64_t& word() const { return *reinterpret_cast<uint64_t*>(data); }

    /// With bytes that are never zero, and differ from one call to the next.
    void fill() const;
    void clear() const;
    bool equals(const Slice& other) const;
    void expect_copy_of(const Slice& original) const;
    /// It starts with the original, and is blank after that.
    void expect_only(const Slice& original) const;
    void expect_blank() const;
};

/// Registered, page-aligned, and blank at first.
class Memory : public Slice {
public:
    Memory(ibv_pd* domain, uint32_t size, unsigned rights = all_rights);
    ibv_mr* region() const { return region_.get(); }

private:
    Owned<void, free> bytes_;
    Owned<ibv_mr, ibv_dereg_mr> region_;
};

using Slices = std::vector<Slice>;

/// Receives complete in the order of their posting, so their ids are a count.
struct ReceiveIds {
    uint64_t posted = 0, completed = 0;
};

struct SharedQueue {
    SharedQueue(Device& device, uint32_t depth);
    void post(const Slices& buffers);

    Owned<ibv_srq, ibv_destroy_srq> handle;
    ReceiveIds ids;
};

struct Shape {
    ibv_qp_type type = IBV_QPT_RC;
    ibv_qp_state state = IBV_QPS_RTS; ///< how far `connect` takes it
    uint8_t port = 1;
    bool global = false;
    ibv_mtu mtu = IBV_MTU_1024;
    unsigned rights = remote_rights;
    uint32_t depth = 32, segments = 4, inline_bytes = 0;
    int completions = 64;
    uint8_t retries = 7, rnr_retries = 7, reads = 8;
    uint16_t p_key_index = 0;
    SharedQueue* shared = nullptr;
    ibv_comp_channel* channel = nullptr; ///< for the completions of receives
};

struct Work {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    Slices local;
    Slice remote{};
    unsigned flags = 0;
    bool signalled = true;
    uint32_t immediate = 0;
    uint32_t key = 0; ///< to invalidate, or to give to `window`
    uint64_t compare_or_add = 0, swap = 0;
    ibv_mw* window = nullptr;
    ibv_mw_bind_info binding{};
};

inline Work send_of(const Slice& data)
{
    return {IBV_WR_SEND, {data}};
}

inline Work write_of(const Slice& data, const Slice& remote)
{
    return {IBV_WR_RDMA_WRITE, {data}, remote};
}

inline Work read_into(const Slice& local, const Slice& remote)
{
    return {IBV_WR_RDMA_READ, {local}, remote};
}

inline Work fetch_add(const Slice& result, const Slice& remote, uint64_t amount)
{
    return {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
            .local = {result.first(sizeof amount)},
            .remote = remote,
            .compare_or_add = amount};
}

/// With a completion queue for each direction.
class QueuePair {
public:
    /// Where its datagrams go.
    struct Destination {
        AddressHandle address;
        uint32_t qpn = 0, q_key = usual_q_key;
    };

    QueuePair(Device& device, const Shape& shape);

    ibv_qp* handle() const { return qp_.get(); }
    uint32_t number() const { return qp_->qp_num; }
    ibv_cq* send_cq() const { return send_cq_.get(); }
    ibv_cq* receive_cq() const { return receive_cq_.get(); }
    /// So near the end of the sequence numbers that most cases wrap them.
    uint32_t first_psn() const { return 0xfffffe - number() % 4; }

    void connect(const QueuePair& peer);
    void address_to(ibv_ah_attr route, ibv_pd* domain = nullptr);
    void move_to(ibv_qp_state state, ibv_qp_attr attributes = {}, int mask = 0);
    ibv_qp_attr query() const;
    void expect_state(ibv_qp_state state) const;
    void expect_event(ibv_event_type type) const { device_.expect_event(type, handle()); }

    void post(const Work& work);
    void post_receive(const Slices& buffers);
    /// Awaits the completion of the oldest signalled request.
    ibv_wc sent(ibv_wc_status status = IBV_WC_SUCCESS);
    ibv_wc run(const Work& work, ibv_wc_status status = IBV_WC_SUCCESS);
    ibv_wc received(uint32_t length, ibv_wc_opcode opcode = IBV_WC_RECV);
    void receive_failed(ibv_wc_status status);
    void expect_no_completion() const;

    const Shape shape;
    Destination destination;

private:
    struct Pending {
        uint64_t id;
        ibv_wr_opcode opcode;
    };

    ibv_wc next_completion(ibv_cq* queue, uint64_t id, ibv_wc_status status) const;
    ibv_wc next_receive(ibv_wc_status status);

    Device& device_;
    Owned<ibv_cq, ibv_destroy_cq> send_cq_, receive_cq_;
    Owned<ibv_qp, ibv_destroy_qp> qp_;
    uint64_t sends_ = 0;
    std::vector<Pending> pending_;
    ReceiveIds receive_ids_;
};

/// Two connected queue pairs, memory full of data, and blank memory.
struct Pair {
    static constexpr uint32_t memory_size = 16 * page_size;

    Pair(Device& device, const Shape& near_shape, const Shape& far_shape);
    explicit Pair(Device& device, const Shape& both = {}) : Pair(device, both, both) {}

    /// Sends so many bytes from near to far, checks them, and leaves the target blank again.
    ibv_wc exchange(uint32_t length, unsigned flags = 0);
    /// The rest of `exchange`, for a receive into the target that has been posted.
    ibv_wc expect_arrival(const Slice& message);
    /// The far end refuses it, and both ends break.
    void expect_refusal(const Work& work, ibv_wc_status status = IBV_WC_REM_ACCESS_ERR);
    /// The near end refuses it, and nothing is sent.
    void expect_local_error(const Work& work, ibv_wc_status status = IBV_WC_LOC_PROT_ERR);

    Memory source, target;
    QueuePair near, far;
};

class Window {
public:
    Window(ibv_pd* domain, ibv_mw_type type);

    /// The request that binds it to a part of the memory, under the next key.
    Work binding(const Memory& memory, const Slice& part, unsigned rights = remote_rights);
    /// Returns the part as a peer sees it.
    Slice bind(QueuePair& through, const Memory& memory, const Slice& part,
               unsigned rights = remote_rights);

private:
    /// The library's function is static, and so cannot be part of a type in a header.
    static void release(ibv_mw* window) { ibv_dealloc_mw(window); }

    Owned<ibv_mw, release> handle_;
    uint32_t key_;
};

} // namespace cmxx::verbs
