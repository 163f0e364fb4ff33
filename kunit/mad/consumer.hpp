// SPDX-License-Identifier: GPL-2.0
/// A user of ib_cm's C interface, which owns its ids and keeps a journal of their events.
#pragma once

#include "kunit/mad/fabric.hpp"

namespace cmxx::test {

inline constexpr u64 service = network_order(0x1122334455667788ULL);
inline const void* const data = captured::counting.data();

/// An event, with copies of what it points at.
struct Heard {
    ib_cm_id* id;
    ib_cm_event event;
    Mad mad;
    sa_path_rec primary;
    sa_path_rec alternate;
    bool may_block;
    bool taken;
};

struct Ends {
    ib_cm_id* active = nullptr;
    ib_cm_id* passive = nullptr;
};

class Consumer : Pinned {
public:
    explicit Consumer(Fabric& fabric);
    ~Consumer();

    static int handler(ib_cm_id* id, const ib_cm_event* event);

    /// The parameters of the captured messages. Only the first request has its QP number.
    ib_cm_req_param request();
    ib_cm_rep_param reply();
    ib_cm_sidr_req_param look_up();

    Result<ib_cm_id*> create();
    Result<ib_cm_id*> own(ib_cm_id* id_or_error);
    void destroy(ib_cm_id* id);
    Result<ib_cm_id*> listen();
    Result<ib_cm_id*> call(ib_cm_req_param parameters);
    /// Each of these goes one message further, and needs a listener.
    Result<Ends> offer(const ib_cm_req_param& parameters);
    Result<Ends> accept(const ib_cm_req_param& parameters);
    Result<Ends> connect(const ib_cm_req_param& parameters);

    /// Waits for the id's next event, which must be of this kind. Null stands for a new id. MRAs
    /// depend on timing, and are passed over unless they are asked for.
    Result<const Heard*> hear(ib_cm_id* id, ib_cm_event_type kind);
    u32 count(ib_cm_event_type kind) const { return counts_[kind].load(); }

    /// Makes the handler call `int(ib_cm_id*, const ib_cm_event&)` and return its result.
    template <class Reaction> void react(const Reaction& reaction)
    {
        static_assert(sizeof(Reaction) <= sizeof(reaction_) &&
                      std::is_trivially_copyable_v<Reaction>);
        new (reaction_) Reaction(reaction);
        react_ = [](const void* stored, ib_cm_id* id, const ib_cm_event& event) -> int {
            return (*static_cast<const Reaction*>(stored))(id, event);
        };
    }

    /// For the reactions, which may outlive a test's local variables.
    Atomic<bool> entered, released;
    cmxx_lobby* lobby = nullptr;
    Atomic<int> room;

private:
    struct Journal {
        std::array<Heard, 128> entries{};
        size_t size = 0;
        std::array<ib_cm_id*, 1024> ids{};
    };

    int handle(ib_cm_id* id, const ib_cm_event& event);
    void write(ib_cm_id* id, const ib_cm_event& event);
    /// Returns whether `from` was there.
    bool replace_id(ib_cm_id* from, ib_cm_id* to);

    Fabric& fabric_;
    u32 requests_ = 0;
    u32 replies_ = 0;
    Guarded<Journal> journal_{lock_class<"test.consumer">};
    std::array<Atomic<u32>, IB_CM_SIDR_REP_RECEIVED + 1> counts_;
    int (*react_)(const void*, ib_cm_id*, const ib_cm_event&) = nullptr;
    alignas(void*) u8 reaction_[4 * sizeof(void*)] = {};
};

template <class Device> struct ConsumerOn : Device, Consumer {
    ConsumerOn() : Consumer(static_cast<Device&>(*this)) {}
};

template <class Device> Result<Box<ConsumerOn<Device>>> start()
{
    auto made = TRY(Box<ConsumerOn<Device>>::make(GFP_KERNEL));
    TRY(made->open());
    return made;
}

template <class Device> Result<Box<ConsumerOn<Device>>> start_listening()
{
    auto made = TRY(start<Device>());
    TRY(made->listen());
    return made;
}

} // namespace cmxx::test
