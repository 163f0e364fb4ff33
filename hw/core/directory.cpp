// SPDX-License-Identifier: GPL-2.0
#include "hw/core/directory.hpp"

namespace cmxx::hermon {

Directory::~Directory()
{
    for (const Atomic<Page*>& page : pages_)
        deallocate(page.load());
}

Result<> Directory::open(u32 size)
{
    return pages_.open(round_up(size, page_entries) / page_entries);
}

Result<> Directory::add(u32 number, EventSink& sink)
{
    TRY(require(number / page_entries < pages_.size(), EINVAL));
    Atomic<Page*>& page = pages_[number / page_entries];
    if (!page.load()) [[unlikely]] {
        auto fresh = TRY(Box<Page>::make(GFP_KERNEL));
        if (page.replace(nullptr, fresh.get()))
            fresh.leak();
    }
    return require((*page.load())[number % page_entries].replace(nullptr, &sink), EBUSY);
}

void Directory::remove(u32 number)
{
    (*pages_[number / page_entries].load())[number % page_entries].store(nullptr);
}

} // namespace cmxx::hermon
