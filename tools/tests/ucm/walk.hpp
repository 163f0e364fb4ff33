// SPDX-License-Identifier: GPL-2.0
/// A seeded sequence of commands, right and wrong. It expects nothing: it follows the kernel's
/// answers only to choose commands that lead somewhere, and writes down all that it sees.
///
/// Where the modules differ from Linux's on purpose, it steps aside. Each such place is marked
/// "Deliberate", mostly with the name of the scenario that shows the difference.
#pragma once

#include <fmt/core.h>

#include <array>
#include <list>

#include "tools/dice.hpp"
#include "queue_pairs.hpp"
#include "transcript.hpp"

namespace cmxx::ucm {

/// How often each thing has happened.
using Coverage = std::map<std::string, unsigned>;

class Walk {
public:
    Walk(uint32_t seed, QueuePairs& queue_pairs, Coverage& coverage);
    /// Returns the transcript.
    std::string run(unsigned steps);

private:
    enum class Stage {
        idle,
        bound,
        listening,
        resolving,
        resolved,
        routed,
        connecting,
        responded,
        requested,
        accepted,
        established,
        disconnected,
        finished,
    };

    /// What is wrong, or merely unusual, about the way that a command is written.
    enum class Flaw {
        none,
        older_struct,
        short_input,
        long_input,
        input_past_end,
        partial_header,
        unreadable,
        short_output,
        long_output,
        unwritable,
        unknown_handle,
        other_channel,
    };

    /// An id or a multicast group. Its name is also its uid.
    struct Named {
        uint32_t name;
        uint32_t handle;
    };

    struct Id : Named {
        size_t channel;
        uint16_t port_space;
        uint8_t qp_type;
        Stage stage = Stage::idle;
        Address local{};
        Address remote{};
        /// What it connected with.
        uint32_t qp_number = 0;
        bool has_short_timewait = false;
        /// From its connect until that is known to have succeeded.
        bool may_have_failed = false;
        /// These arrive when they like, so they are counted and not written down.
        uint32_t timewait_exits = 0;
        std::vector<Named> groups;
    };

    /// A command's answer.
    struct Reply {
        explicit operator bool() const { return error == 0; }
        /// Some commands do their work and only then find that they cannot answer.
        bool took_effect() const { return !error || (error == EFAULT && flaw == Flaw::unwritable); }

        int error;
        Flaw flaw;
        Response response;
    };

    /// Of a command's struct or response, and of what older programs have in its place.
    struct Sizes {
        size_t input;
        size_t output = 0;
        size_t older_input = input;
        size_t older_output = output;
    };

    // Choosing what to do. walk.cpp

    void step();
    void advance(Id& id);
    void stray(Id& id);
    void read_events(size_t channel);
    void read_all_channels();
    void on_event(size_t channel, const Response& response);
    void await_timewait(Id& id);
    void reopen(size_t channel);
    void end();
    bool would_block(const Id& id) const;
    bool awaits_answer(const Id& id) const;
    Id* find(uint64_t name);

    // Writing a command. framing.cpp

    Flaw choose_flaw();
    int write(size_t channel, Command command, Bytes body, Sizes sizes, Flaw flaw);
    void record(Command command, const std::string& subject, const Reply& reply);

    /// `target` is an id or a group.
    Reply issue(size_t channel, const Named& target, Command command, auto body,
                const std::string& details, Sizes sizes)
    {
        Reply reply{0, choose_flaw(), {}};
        if constexpr (requires { body.id; })
            body.id = reply.flaw == Flaw::unknown_handle ? dice_.word() | 1U << 30 : target.handle;
        if constexpr (requires { body.response; })
            body.response = pointer_to(reply.flaw == Flaw::unwritable ? forbidden_page()
                                                                      : reply.response.bytes);
        reply.error = write(channel, command, bytes_of(body), sizes, reply.flaw);
        record(command, fmt::format("#{} {}", target.name, details), reply);
        return reply;
    }

    Reply issue(const Id& id, Command command, const auto& body, const std::string& details = "",
                size_t output = 0)
    {
        return issue(id.channel, id, command, body, details, {sizeof(body), output});
    }

    // Ids, their addresses and their groups. address_moves.cpp

    Address local_address(const Id& id);
    Address remote_address(const Id& id);
    Address odd_address();
    void create();
    void destroy(Id& id);
    /// A destroy that is written without flaws.
    void discard(Id& id);
    void migrate(Id& id);
    void bind(Id& id, const Address& local);
    void after_failed_bind(Id& id, int error);
    void resolve(Id& id);
    void listen(Id& id);
    void join(Id& id);
    void leave(Id& id);

    // Routes, options and connections. connection_moves.cpp

    uint8_t data_size(size_t most);
    rdma_ucm_conn_param parameters(size_t most_data);
    void resolve_route(Id& id);
    void set_path(Id& id);
    void set_option(Id& id);
    Reply set_id_option(Id& id, uint32_t option, int value);
    void connect(Id& id);
    void accept(Id& id, bool with_parameters);
    void reject(Id& id);
    void disconnect(Id& id);
    void notify(Id& id);
    void confirm_responses();
    void query(Id& id);
    void describe_qp(Id& id);

    Dice32 dice_;
    QueuePairs& queue_pairs_;
    Coverage& coverage_;
    const std::vector<uint16_t> ports_;
    Transcript transcript_;
    std::array<Channel, 3> channels_;
    std::list<Id> ids_;
    uint32_t last_name_ = 0;
    /// While set, commands are written without flaws.
    bool careful_ = false;
};

} // namespace cmxx::ucm
