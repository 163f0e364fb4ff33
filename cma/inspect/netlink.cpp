// SPDX-License-Identifier: GPL-2.0
#include "cma/inspect/netlink.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {

/// One buffer's worth of a dump. Between buffers nothing is locked or held, so a reader that stops
/// delays nobody.
class Dump {
public:
    template <abi::Command Command, bool (Dump::*Fill)()> static genl_ops command()
    {
        genl_ops entry{};
        entry.cmd = number(Command);
        entry.dumpit = [](sk_buff* reply, netlink_callback* dump) -> int {
            const bool has_more = !(Dump(*reply, *dump, Command).*Fill)();
            return has_more;
        };
        return entry;
    }

    // These return whether they have come to the end.

    bool ids()
    {
        return manager->roster.walk(position<u64>(), [&](Id& id) {
            const std::optional<abi::Id> record = Roster::list(id, space_, reader_);
            return !record || put(*record);
        });
    }

    bool failures()
    {
        struct Position {
            /// The reader sorts by age, so all the ages are from one moment.
            u64 began;
            u32 next;
        };
        auto& [began, next] = position<Position>();
        if (!began)
            began = precise_now();
        Journal& journal = Namespace::of(space_).journal;
        for (;; ++next) {
            const std::optional<abi::Failure> record = journal.find(next, reader_, began);
            if (!record || !put(*record))
                return !record;
        }
    }

    bool statistics()
    {
        Namespace& counts = Namespace::of(space_);
        for (u8& next = position<u8>(); next < abi::transport_count; ++next) {
            abi::Statistics record{};
            record.transport = abi::Transport{next};
            record.counted_for = precise_now() - counts.opened_at;
            record.traffic = counts.traffic.read(record.transport);
            counts.journal.count(record);
            if (!put(record))
                return false;
        }
        return true;
    }

private:
    Dump(sk_buff& reply, netlink_callback& dump, abi::Command command)
        : reply_(reply), dump_(dump), command_(command), space_(*dump_net(&dump)),
          reader_{dump_uid(&dump), dump_is_for_administrator(&dump)}
    {
    }

    template <class T> T& position()
    {
        static_assert(sizeof(T) <= DUMP_STATE_SIZE);
        return *static_cast<T*>(dump_state(&dump_));
    }

    /// Fails when the buffer is full.
    bool put(const auto& record)
    {
        void* message =
            begin_dump_message(&reply_, &dump_, &manager->netlink.family_.entry, number(command_));
        if (!message)
            return false;
        const bool fits = !nla_put(&reply_, abi::record_attribute, sizeof(record), &record);
        (fits ? genlmsg_end : genlmsg_cancel)(&reply_, message);
        return fits;
    }

    sk_buff& reply_;
    netlink_callback& dump_;
    const abi::Command command_;
    net& space_;
    const Reader reader_;
};

Result<> Netlink::open()
{
    using abi::Command;
    commands_ = {Dump::command<Command::ids, &Dump::ids>(),
                 Dump::command<Command::failures, &Dump::failures>(),
                 Dump::command<Command::statistics, &Dump::statistics>()};
    genl_family& family = family_.entry;
    copy_text(family.name, abi::family_name, sizeof(family.name));
    family.version = abi::family_version;
    family.netnsok = true;
    family.parallel_ops = true;
    family.module = &__this_module;
    family.ops = commands_.data();
    family.n_ops = commands_.size();
    return family_.open();
}

} // namespace cmxx::cma
