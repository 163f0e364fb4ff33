// SPDX-License-Identifier: GPL-2.0
/// What a process has of the card: protection domains, a doorbell page and doorbell records.
#pragma once

#include "hw/core/card.hpp"
#include "hw/verbs/object.hpp"

namespace cmxx::hermon::verbs {

class ProtectionDomain : public Extension<ProtectionDomain, ib_pd> {
public:
    Result<> open(ib_udata* user);
    u32 number() const { return number_.value(); }

private:
    Number number_;
};

/// An open device. The card obeys a doorbell only on the page that the queue's context names, so a
/// page of its own keeps a process from ringing for anyone else.
class Context : public Extension<Context, ib_ucontext> {
public:
    static Context& behind(ib_udata& user) { return of(ucontext_of(&user)); }

    Result<> open(ib_udata* user);
    Result<> map(vm_area_struct* area);
    u32 uar() const { return uar_.value(); }

private:
    friend class UserRecord;

    /// A pinned page of doorbell records.
    struct RecordPage {
        ListHook hook;
        u64 address = 0;
        ib_umem* pinned = nullptr;
        u32 users = 0;
    };

    Number uar_;
    Guarded<List<RecordPage, &RecordPage::hook>, Mutex> record_pages_{lock_class<"hermon.records">};
};

/// A doorbell record in a process's memory.
class UserRecord : Pinned {
public:
    ~UserRecord();

    /// Returns its bus address.
    Result<u64> open(Context& context, u64 address, size_t size);
    /// What the process has there now.
    template <class Record> Record read() const
    {
        Record record{};
        ib_umem_copy_from(&record, page_->pinned, offset_, sizeof(record));
        return record;
    }

private:
    u32 offset_ = 0;
    Context* context_ = nullptr;
    Context::RecordPage* page_ = nullptr;
};

} // namespace cmxx::hermon::verbs
