// SPDX-License-Identifier: GPL-2.0
#include "mad/counters.hpp"

#include "mad/module.hpp"

namespace cmxx::mad {
namespace {

using Names = std::span<const char* const>;

constexpr std::array group_names{"cm_tx_msgs",       "cm_tx_retries", "cm_rx_msgs",
                                 "cm_rx_duplicates", "cm_rx_drops",   "cm_tx_failures"};
constexpr std::array<const char*, wire::attribute_count> message_names{
    "req", "mra", "rej", "rep", "rtu", "dreq", "drep", "sidr_req", "sidr_rep", "lap", "apr"};
constexpr std::array<const char*, Counters::drop_kinds> drop_names{"malformed", "unexpected",
                                                                   "unanswerable", "overload"};

constexpr std::array<const char*, Counters::failure_kinds> failure_names{
    "no_resources", "not_posted", "completed_in_error"};

Names names_in(size_t group)
{
    if (group < Counters::traffic_kinds)
        return message_names;
    return group == Counters::traffic_kinds ? Names(drop_names) : failure_names;
}

} // namespace

CounterFiles::CounterFiles()
{
    size_t next = 0;
    for (size_t group = 0; group < group_count; ++group) {
        const Names names = names_in(group);
        for (size_t place = 0; place < names.size(); ++place) {
            ib_port_attribute& file = files_[next++];
            file.attr.name = names[place];
            file.attr.mode = 0444;
            file.show = show;
            file_lists_[group][place] = &file.attr;
        }
        groups_[group].name = group_names[group];
        groups_[group].attrs = file_lists_[group].data();
        group_list_[group] = &groups_[group];
    }
}

long CounterFiles::show(ib_device* device, u32 port_number, ib_port_attribute* file, char* text)
{
    Port* port = Port::find(*device, port_number);
    if (!port)
        return -ENODEV;
    return sysfs_emit(text, "%lu\n",
                      port->counters.read(file - manager->counter_files.files_.data()));
}

} // namespace cmxx::mad
