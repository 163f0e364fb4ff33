// SPDX-License-Identifier: GPL-2.0
/// What a port has sent, received and dropped, as sysfs shows it.
#pragma once

#include "kernel/linux.hpp"
#include "mad/wire/mad.hpp"

namespace cmxx::mad {

enum class Traffic : u8 { sent, resent, received, duplicate };

enum class Drop : u8 {
    /// Not a CM message.
    malformed,
    /// For no connection that we have, or not allowed in its state.
    unexpected,
    /// There is no way back to its sender.
    unanswerable,
    /// Past a limit, or memory was short.
    overload,
};

/// Why a message did not leave. It counts as lost, which the timers make up for.
enum class SendFailure : u8 {
    /// There was no buffer or no address handle for it.
    no_resources,
    not_posted,
    completed_in_error,
};

class Counters {
public:
    static constexpr size_t traffic_kinds = 4;
    static constexpr size_t drop_kinds = 4;
    static constexpr size_t failure_kinds = 3;
    static constexpr size_t first_drop = traffic_kinds * wire::attribute_count;
    static constexpr size_t first_failure = first_drop + drop_kinds;
    static constexpr size_t count = first_failure + failure_kinds;

    void add(Traffic traffic, wire::Attribute attribute)
    {
        values_[number(traffic) * wire::attribute_count + index_of(attribute)].add(1);
    }

    void add(Drop drop) { values_[first_drop + number(drop)].add(1); }
    void add(SendFailure failure) { values_[first_failure + number(failure)].add(1); }

    unsigned long read(size_t index) const { return values_[index].load(); }

private:
    std::array<Atomic<unsigned long>, count> values_;
};

/// The description of the counters' files, which all ports share.
class CounterFiles : Pinned {
public:
    CounterFiles();
    const attribute_group** groups() { return group_list_.data(); }

private:
    static constexpr size_t group_count = Counters::traffic_kinds + 2;

    static long show(ib_device* device, u32 port_number, ib_port_attribute* file, char* text);

    std::array<ib_port_attribute, Counters::count> files_{};
    /// Each list ends with a null pointer.
    std::array<std::array<attribute*, wire::attribute_count + 1>, group_count> file_lists_{};
    std::array<attribute_group, group_count> groups_{};
    std::array<const attribute_group*, group_count + 1> group_list_{};
};

} // namespace cmxx::mad
