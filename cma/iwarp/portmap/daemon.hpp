// SPDX-License-Identifier: GPL-2.0
/// The conversation with iwpmd: finding it, and matching its answers to our questions.
#pragma once

#include "base/list.hpp"
#include "cma/iwarp/portmap/message.hpp"
#include "kernel/lock.hpp"

namespace cmxx::iwarp {

/// What is known of the daemon. Small enough to be read without a lock.
struct Contact {
    enum class Standing : u16 {
        /// One may have been running since before this module was loaded.
        unknown,
        /// None answered. One that starts will announce itself.
        absent,
        announced,
        /// It has accepted our registration, and will map ports.
        registered,
    };

    bool reachable() const { return one_of(standing, Standing::announced, Standing::registered); }
    bool knows_flags() const { return version > IWPM_UABI_VERSION_MIN; }

    Standing standing = Standing::unknown;
    u16 version = 0;
    u32 netlink_port = 0;
};

/// The addresses of a connection or a listener, and those that stand for them on the wire.
struct Translation {
    Endpoint local;
    Endpoint remote;
    Endpoint mapped_local;
    Endpoint mapped_remote;
    /// The peer's daemon has no such listener.
    bool rejected;
};

class Daemon : Pinned {
public:
    /// For an error message, which may answer any question.
    static constexpr int any_operation = -1;

    Contact contact() const { return std::bit_cast<Contact>(contact_.load()); }
    /// Registers with the daemon if need be. Costs one load once it is known that there is none.
    Result<Contact> enrol(ib_device& device);

    Message compose(int operation) { return {operation, next_sequence_.add(1)}; }
    /// A message that begins by echoing the last sequence number heard.
    Message compose_request(int operation);
    /// Waits for room in the daemon's socket.
    Result<> tell(Contact contact, const Message& message);
    /// For use while the daemon is in its own send, and cannot make room.
    static Result<> reply(Contact contact, const Message& message);
    /// ETIMEDOUT means that the daemon may have acted on the question; other errors that it has
    /// not.
    Result<Translation> ask(Contact contact, const Message& message);

    void heard_from(Contact contact) { contact_.store(std::bit_cast<u64>(contact)); }
    void heard_sequence(u32 sequence) { last_heard_.store(sequence); }
    /// Fails if nobody is waiting for this answer.
    Result<> answer(int operation, u32 sequence, const Result<Translation>& answer);

private:
    struct Question {
        ListHook hook;
        const Message& message;
        Result<Translation> answer = Error{ETIMEDOUT};
        completion answered{};
    };

    Result<Translation> await(const Message& message, auto send);
    void forget(Contact contact);

    Atomic<u64> contact_{std::bit_cast<u64>(Contact{})};
    Atomic<u32> next_sequence_{1};
    Atomic<u32> last_heard_;
    /// Each is on the stack of the thread that waits.
    Guarded<List<Question, &Question::hook>> questions_{lock_class<"iw_cm.questions">};
};

} // namespace cmxx::iwarp
