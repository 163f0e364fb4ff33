// SPDX-License-Identifier: GPL-2.0
/// Reads rdma_cm's netlink dumps, as the command does.
#pragma once

#include "abi/inspection.hpp"
#include "kunit/cma/lab.hpp"

namespace cmxx::test {

using abi::Cause;
using abi::Phase;

class Dump : Pinned {
public:
    explicit Dump(abi::Command command, net& space = init_net);
    ~Dump();

    /// Null at the end. The record lasts until the next call.
    template <class Record> const Record* next()
    {
        const Bytes value = next_attribute(abi::record_attribute);
        if (value.empty() || !EXPECT_EQ(value.size(), sizeof(Record)))
            return nullptr;
        __builtin_memcpy(buffers_->record.data(), value.data(), value.size());
        return reinterpret_cast<const Record*>(buffers_->record.data());
    }

private:
    struct Buffers {
        std::array<u8, 8192> received;
        alignas(u64) std::array<u8, sizeof(abi::Statistics)> record;
    };

    void ask(u16 family, u16 flags, u8 command, u16 attribute, Bytes value);
    /// Of the next message.
    Bytes next_attribute(u16 type);

    socket* socket_ = nullptr;
    const Box<Buffers> buffers_ = Box<Buffers>::make(GFP_KERNEL).take();
    Bytes unread_;
};

/// How the listing shows the id that has this local port, and came from a request or not.
/// All zeros, and so idle, if it does not.
abi::Id listed(u16 port, bool passive = false, net& space = init_net);
/// The most recent failure with this cause. Its count is zero if there is none.
abi::Failure latest(Cause cause, net& space = init_net);
abi::Statistics::Traffic traffic_on(abi::Transport transport);

/// Watches which causes are blamed, in both namespaces.
class Blames {
public:
    Blames() : seen_(count()) {}

    /// Whether just these have been since the last call, each once. Some are recorded a moment
    /// after their consumer has heard.
    bool were(auto... causes)
    {
        (++seen_[number(causes)], ...);
        return come_to_be_as_seen();
    }

private:
    using Counts = std::array<u16, abi::cause_count>;

    static Counts count();
    bool come_to_be_as_seen();

    Counts seen_;
};

} // namespace cmxx::test
