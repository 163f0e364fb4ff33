// SPDX-License-Identifier: GPL-2.0
#include "kunit/test.hpp"

namespace cmxx::test {
namespace {

// KUnit runs one test at a time.
constinit kunit* running = nullptr;
constinit Atomic<bool> failed;
constinit Atomic<const Note*> innermost_note;

void report(const char* format, auto... arguments)
{
    char line[256];
    scnprintf(line, sizeof(line), format, arguments...);
    kunit_report(running, line);
}

Bytes bytes_of(const char* text)
{
    return bytes_at(text, text ? __builtin_strlen(text) + 1 : 0);
}

size_t common_prefix(Bytes a, Bytes b)
{
    size_t at = 0;
    while (at < a.size() && at < b.size() && a[at] == b[at])
        ++at;
    return at;
}

bool same(Bytes a, Bytes b)
{
    return a.size() == b.size() && common_prefix(a, b) == a.size();
}

} // namespace

void begin(kunit* test)
{
    running = test;
    failed.store(false);
}

void skip(const char* reason)
{
    if (!failed.load())
        kunit_set_skipped(running, reason);
}

void remark(const char* label, u64 value)
{
    report("%s: %llu", label, value);
}

bool expect(const Site& site, bool holds)
{
    if (holds)
        return true;
    failed.store(true);
    kunit_set_failure(running);
    report("EXPECTATION FAILED at %s:%d", site.file, site.line);
    report("  %s", site.text);
    for (const Note* note = innermost_note.load(); note; note = note->outer)
        report("  in %s %llu", note->label, note->value);
    return false;
}

bool expect_numbers(const Site& site, u64 actual, u64 expected)
{
    if (expect(site, actual == expected))
        return true;
    report("  got %lld (%#llx), expected %lld (%#llx)", actual, actual, expected, expected);
    return false;
}

bool expect_equal(const Site& site, Bytes actual, Bytes expected)
{
    if (expect(site, same(actual, expected)))
        return true;
    const size_t at = common_prefix(actual, expected);
    const auto show = [at](const char* side, Bytes bytes) {
        report("  %s %zu bytes; from offset %zu: %*ph", side, bytes.size(), at,
               static_cast<int>(min(bytes.size() - at, 16)), bytes.data() + at);
    };
    show("got", actual);
    show("expected", expected);
    return false;
}

bool expect_equal(const Site& site, const char* actual, const char* expected)
{
    if (expect(site, same(bytes_of(actual), bytes_of(expected))))
        return true;
    report("  got \"%s\", expected \"%s\"", actual, expected);
    return false;
}

Note::Note(const char* label, u64 value)
    : label(label), value(value), outer(innermost_note.exchange(this))
{
}

Note::~Note()
{
    innermost_note.store(outer);
}

} // namespace cmxx::test
