// SPDX-License-Identifier: GPL-2.0
/// A consumer of rdma_cm that keeps its events for the test to read.
#pragma once

#include "base/list.hpp"
#include "cma/state.hpp"
#include "kunit/cma/lab.hpp"

namespace cmxx::test {

using cma::State;

/// An event, with what it pointed at.
struct Event {
    Bytes private_data() const { return bytes_at(data.data(), raw.param.conn.private_data_len); }
    /// Whether the private data starts so. Over ib_cm it is padded to its full size.
    bool carries(Bytes expected) const;

    rdma_cm_event raw{};
    std::array<u8, 255> data{};
    /// Of a datagram event's address vector.
    ib_gid_type gid_type{};
    /// What the id was bound to.
    rdma_ucm_port_space port_space{};
    u16 port = 0;
    ListHook hook;
};

/// `size` bytes that differ from their neighbours and are never zero.
Bytes pattern(size_t size, size_t start = 0);

class End;

struct Kind {
    rdma_ucm_port_space port_space = RDMA_PS_TCP;
    ib_qp_type qp_type = IB_QPT_RC;
    /// Made as rdma_ucm makes its ids, and so in the initial namespace.
    bool prompt = false;
    net* network = &init_net;
};

inline constexpr Kind datagram{RDMA_PS_UDP, IB_QPT_UD};
inline constexpr Kind prompt{.prompt = true};

/// What the handler does besides keeping the event. A listener's requests inherit all but the
/// stall.
struct Habits {
    static constexpr int never = -1;

    /// On this event it returns `verdict`.
    int refuses = never;
    int verdict = -ECONNABORTED;
    /// On this event it waits for End::resume().
    int stalls_on = never;
    void (*reaction)(rdma_cm_id*, const rdma_cm_event&) = nullptr;
};

/// One id. Its handler fails the test if calls overlap, or come after a destroy, or come to a
/// kernel consumer inside a call of its own.
class End : Pinned {
public:
    explicit End(const Kind& kind = {});
    /// For a request.
    End(rdma_cm_id& id, const End& listener);
    ~End();

    /// With its QP, and the requests that came to it.
    void destroy();
    /// Only the id itself.
    void destroy_id();

    operator rdma_cm_id*() const { return id_.load(); }
    rdma_cm_id* operator->() const { return id_.load(); }
    /// As `rdma resource show` reads it.
    State state() const;
    const Address& source() const { return Address::of(id_.load()->route.addr.src_addr); }
    const Address& destination() const { return Address::of(id_.load()->route.addr.dst_addr); }
    u16 port() const { return source().port(); }

    int bind(Address address) const { return rdma_bind_addr(*this, address.raw()); }
    int listen(const Address& address) const { return bind(address) ?: rdma_listen(*this, 8); }
    int resolve(const Address& to) const;
    int resolve_route() const { return rdma_resolve_route(*this, timeout_ms); }
    /// Resolves the address and the route, and reads both events.
    bool reach(const Address& to);
    int create_qp();
    void destroy_qp();
    /// Moves the QP to the error state behind rdma_cm's back.
    void break_qp();
    int connect(Bytes private_data = {}) const;
    int accept(Bytes private_data = {}) const;
    /// For a client without a QP, once it has its response.
    int establish() const { return answer(nullptr); }
    int reject(Bytes private_data = {}) const;
    int join(Address group, void* context = nullptr, int join_state = FULLMEMBER_JOIN) const;

    /// What its QP is set to, and what a QP of the consumer's own should be.
    ib_qp_attr qp() const;
    ib_qp_attr advice(ib_qp_state state) const;

    bool has_event() const;
    bool has_request() const;
    /// Waits for the next event, which becomes last(). Null if none comes.
    const rdma_cm_event* next_event();
    /// Waits for the next event, which must be this one and becomes last().
    bool sees(rdma_cm_event_type type, int status = 0);
    /// The same for an event that the handler refuses. The id must then give up its port.
    bool is_destroyed_by(rdma_cm_event_type type, int status = 0);
    bool sees_nothing();
    const Event& last() const { return *last_; }
    /// Waits for a listener's next request, and reads that event. Null if none comes.
    End* next_request();

    bool is_stalled() const;
    void resume() { stalled_.store(false); }

    static constexpr unsigned long timeout_ms = 2000;

    Habits habits;
    /// For connect and accept. The QP number is one that no other end has.
    rdma_conn_param parameters{};

private:
    End(bool is_prompt, ib_qp_type qp_type, const void* owner);

    static int on_event(rdma_cm_id* id, rdma_cm_event* event);
    int on_request(rdma_cm_id& id, const rdma_cm_event& event);
    int handle(rdma_cm_id& id, const rdma_cm_event& event);
    rdma_conn_param parameters_with(Bytes private_data) const;
    int answer(rdma_conn_param* reply) const;
    void stall_if_due(const rdma_cm_event& event);
    void free_verbs();

    const bool prompt_;
    const bool is_datagram_;
    const void* const owner_;
    Atomic<rdma_cm_id*> id_;
    Atomic<bool> handling_, stalled_, destroyed_;

    ListHook hook_;
    /// On the heap, because tests keep many ends on a small stack.
    struct Mail;
    const Box<Mail> mail_;
    Box<Event> last_;

    ib_pd* domain_ = nullptr;
    ib_cq* completions_ = nullptr;
    ib_qp* qp_ = nullptr;
};

} // namespace cmxx::test
