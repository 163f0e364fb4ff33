// SPDX-License-Identifier: GPL-2.0
/// KUnit for C++. A suite is one .cpp file in a folder under kunit/:
///
///     TEST(a_new_list_is_empty)
///     {
///         auto list = MUST(make_list());
///         EXPECT_EQ(list->size(), 0);
///     }
///
///     SUITE("list");
///
/// EXPECT records a failure and yields whether the check held; it works in any thread. ASSERT, MUST
/// and SKIP also return from the calling function. They never use KUnit's abort, which would skip
/// the destructors.
#pragma once

#include "kernel/lock.hpp"

namespace cmxx::test {

struct Site {
    const char* file;
    int line;
    const char* text;
};

void begin(kunit* test);
void skip(const char* reason);
/// Puts a figure in the test's log.
void remark(const char* label, u64 value);
bool expect(const Site& site, bool holds);
bool expect_numbers(const Site& site, u64 actual, u64 expected);
bool expect_equal(const Site& site, Bytes actual, Bytes expected);
bool expect_equal(const Site& site, const char* actual, const char* expected);

/// Integers, enumerators, pointers and wire fields. A Result counts as zero or its negative errno.
template <class T> u64 as_number(const T& value)
{
    if constexpr (std::is_base_of_v<Result<>, T>)
        return value.status();
    else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>)
        return reinterpret_cast<unsigned long>(value);
    else
        return static_cast<u64>(value);
}

template <class T>
concept Sequence = !std::is_null_pointer_v<T> && (std::is_convertible_v<const T&, Bytes> ||
                                                  std::is_convertible_v<const T&, const char*>);

template <class Actual, class Expected>
    requires(!Sequence<Actual> || !Sequence<Expected>)
bool expect_equal(const Site& site, const Actual& actual, const Expected& expected)
{
    return expect_numbers(site, as_number(actual), as_number(expected));
}

/// Names a table's row or a seed in the failures of its scope. For the test's own thread.
class Note : Pinned {
public:
    explicit Note(const char* label, u64 value = 0);
    ~Note();

    const char* label;
    u64 value;
    const Note* outer;
};

/// Waits up to `milliseconds` for `condition`, and says whether it came true.
bool eventually(auto&& condition, unsigned milliseconds = 5000)
{
    const u64 deadline = get_jiffies_64() + u64{milliseconds} * HZ / 1000;
    while (!condition()) {
        if (get_jiffies_64() > deadline)
            return false;
        msleep(1);
    }
    return true;
}

/// Runs a function in a kernel thread, which the destructor waits for.
template <class Function> class Thread : Pinned {
public:
    explicit Thread(Function function) : function_(function), task_(kthread_start(run, this))
    {
        expect({__FILE__, __LINE__, "the thread starts"}, !is_error_pointer(task_));
    }

    ~Thread()
    {
        if (is_error_pointer(task_))
            return;
        // kthread_stop alone would cancel a thread that has not begun.
        done_.wait();
        kthread_stop(task_);
        put_task_struct(task_);
    }

    bool finished() const { return finished_.load(); }

private:
    static int run(void* argument)
    {
        auto& self = *static_cast<Thread*>(argument);
        self.function_();
        self.finished_.store(true);
        self.done_.signal();
        return 0;
    }

    Function function_;
    Atomic<bool> finished_;
    Completion done_;
    task_struct* task_;
};

/// The same numbers for the same seed.
class Random {
public:
    explicit Random(u64 seed) : state_(seed) {}

    u32 next()
    {
        state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
        return state_ >> 32;
    }

    u32 below(u32 limit) { return u64{next()} * limit >> 32; }

private:
    u64 state_;
};

// No constructors run, so a suite is built at compile time: each TEST adds an overload of
// test_case(), and SUITE collects them by number.

template <size_t> struct Index {};

template <auto Test> constexpr kunit_case make_case(const char* name)
{
    kunit_case made{};
    made.name = name;
    made.run_case = [](kunit* test) {
        begin(test);
        Test();
    };
    return made;
}

template <size_t... Number> constexpr auto collect(auto case_at, std::index_sequence<Number...>)
{
    return std::array<kunit_case, sizeof...(Number) + 1>{case_at(Index<Number>())...};
}

/// SUITE adds a better overload.
constexpr bool suite_is_declared(const void*)
{
    return false;
}

struct Here {};

} // namespace cmxx::test

#define TEST(name)                                                                                 \
    static_assert(!suite_is_declared(static_cast<cmxx::test::Here*>(nullptr)), "SUITE goes last"); \
    static void the_file_must_end_with_SUITE();                                                    \
    static void name();                                                                            \
    static constexpr kunit_case test_case(cmxx::test::Index<__COUNTER__>)                          \
    {                                                                                              \
        return cmxx::test::make_case<name>(#name);                                                 \
    }                                                                                              \
    static void name()

// NOLINTBEGIN(bugprone-macro-parentheses): an array is initialised from a bare literal.
#define SUITE(title)                                                                               \
    [[maybe_unused]] static void the_file_must_end_with_SUITE() {}                                 \
    [[maybe_unused]] static constexpr bool suite_is_declared(cmxx::test::Here*)                    \
    {                                                                                              \
        return true;                                                                               \
    }                                                                                              \
    static constinit auto suite_cases = cmxx::test::collect(                                       \
        [](auto index) { return test_case(index); }, std::make_index_sequence<__COUNTER__>());     \
    static constinit kunit_suite suite{.name = title, .test_cases = suite_cases.data()};           \
    [[gnu::used, gnu::section(".kunit_test_suites")]] static constinit kunit_suite* suite_entry =  \
        &suite
// NOLINTEND(bugprone-macro-parentheses)

#define EXPECT(...)                                                                                \
    cmxx::test::expect({__FILE__, __LINE__, #__VA_ARGS__}, static_cast<bool>(__VA_ARGS__))

/// Compares numbers, Results, pointers, strings or Bytes, and reports both sides.
#define EXPECT_EQ(actual, ...)                                                                     \
    cmxx::test::expect_equal({__FILE__, __LINE__, #actual " == " #__VA_ARGS__}, actual, __VA_ARGS__)

#define RETURN_UNLESS(held)                                                                        \
    do {                                                                                           \
        if (!(held))                                                                               \
            return;                                                                                \
    } while (false)

#define ASSERT(...) RETURN_UNLESS(EXPECT(__VA_ARGS__))
#define ASSERT_EQ(...) RETURN_UNLESS(EXPECT_EQ(__VA_ARGS__))

/// The value of a Result that must not fail.
#define MUST(...)                                                                                  \
    ({                                                                                             \
        auto&& must_ = (__VA_ARGS__);                                                              \
        RETURN_UNLESS(cmxx::test::expect_equal({__FILE__, __LINE__, #__VA_ARGS__}, must_, 0));     \
        must_.take();                                                                              \
    })

#define SKIP(reason) return cmxx::test::skip(reason)
