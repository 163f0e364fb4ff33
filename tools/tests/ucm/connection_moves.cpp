// SPDX-License-Identifier: GPL-2.0
/// The commands of a walk that concern routes, options and connections.
#include "walk.hpp"

#include <infiniband/sa.h>

namespace cmxx::ucm {
namespace {

constexpr uint32_t usable_path = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
constexpr uint32_t no_such_qp = 0xfffff;

bool is_own(const Address& address)
{
    return std::ranges::any_of(
        std::array{host::own, host::own_second, host::own6, host::link_local}, [&](auto* text) {
            const in6_addr one = Address::ip(text).gid();
            const in6_addr other = address.gid();
            return IN6_ARE_ADDR_EQUAL(&one, &other);
        });
}

std::string text_of(const rdma_ucm_conn_param& parameters)
{
    return fmt::format("valid {} data {} depths {}/{}", parameters.valid,
                       parameters.private_data_len, parameters.responder_resources,
                       parameters.initiator_depth);
}

} // namespace

/// `most` is what the IB CM has room for.
uint8_t Walk::data_size(size_t most)
{
    // siw's length wraps with more than this, and the other side then reads out of bounds.
    if (queue_pairs_.is_iwarp())
        most = 251;
    else if (dice_.chance(8))
        return dice_.pick<size_t>({most + 1, 255});
    return dice_.pick<size_t>({0, most, dice_.below(most)});
}

rdma_ucm_conn_param Walk::parameters(size_t most_data)
{
    const auto small = [&] {
        return static_cast<uint8_t>(dice_.chance(95) ? dice_.below(9) : dice_.word());
    };
    rdma_ucm_conn_param made{
        .qp_num = queue_pairs_.fresh(),
        .qkey = dice_.chance(50) ? 0 : dice_.word(),
        .private_data_len = data_size(most_data),
        .srq = small(),
        .responder_resources = small(),
        .initiator_depth = small(),
        .flow_control = small(),
        .retry_count = small(),
        .rnr_retry_count = small(),
        .valid = 1,
    };
    dice_.fill(made.private_data);
    if (queue_pairs_.is_iwarp() && dice_.chance(5))
        made.qp_num = no_such_qp;
    if (dice_.chance(20))
        made.qp_num |= dice_.word() << 24;
    return made;
}

void Walk::resolve_route(Id& id)
{
    const uint32_t timeout = dice_.chance(5) ? 0 : resolve_timeout_ms;
    if (issue(id, Command::resolve_route, rdma_ucm_resolve_route{0, timeout},
              std::to_string(timeout)))
        id.stage = Stage::routed;
    else if (id.stage == Stage::resolved && dice_.chance(50))
        id.stage = Stage::finished;
}

void Walk::set_path(Id& id)
{
    const auto selected = [&](uint32_t value) { return static_cast<uint8_t>(2 << 6 | value); };
    const uint8_t lifetime = 12 + dice_.below(6);
    ibv_path_record path{
        .service_id = dice_.word(),
        .flowlabel_hoplimit = htobe32(dice_.below(1 << 20) << 8 | (2 + dice_.below(250))),
        .tclass = static_cast<uint8_t>(dice_.word()),
        .reversible_numpath = 0x80,
        .pkey = static_cast<uint16_t>(dice_.chance(95) ? 0xffff : 0x1234),
        .qosclass_sl = htobe16(dice_.below(16)),
        .mtu = selected(1 + dice_.below(5)),
        .rate = selected(2 + dice_.below(8)),
        .packetlifetime = selected(lifetime),
    };
    const in6_addr remote = id.remote.gid();
    const in6_addr local = id.local.is_wildcard_or_loopback() ? remote : id.local.gid();
    memcpy(&path.sgid, &local, sizeof(local));
    memcpy(&path.dgid, &remote, sizeof(remote));

    std::array<ib_path_rec_data, 3> records{};
    const size_t count = 1 + dice_.below(records.size());
    ib_path_rec_data& chosen = records[dice_.below(count)];
    chosen.flags = dice_.chance(90) ? usable_path : dice_.below(64);
    memcpy(chosen.path_rec, &path, sizeof(path));
    const rdma_ucm_set_option command{
        .optval = pointer_to(dice_.chance(95) ? static_cast<void*>(&records) : forbidden_page()),
        .level = RDMA_OPTION_IB,
        .optname = RDMA_OPTION_IB_PATH,
        .optlen = static_cast<uint32_t>(count * sizeof(chosen) - dice_.chance(5))};
    if (issue(id, Command::set_option, command,
              fmt::format("path flags {} size {} pkey {:x}", chosen.flags, command.optlen,
                          path.pkey))) {
        id.stage = Stage::routed;
        ++coverage_["own path"];
    }
}

Walk::Reply Walk::set_id_option(Id& id, uint32_t option, int value)
{
    const bool is_byte = option == RDMA_OPTION_ID_TOS || option == RDMA_OPTION_ID_ACK_TIMEOUT;
    const rdma_ucm_set_option command{pointer_to(&value), 0, RDMA_OPTION_ID, option,
                                      is_byte ? 1U : 4U};
    const Reply reply =
        issue(id, Command::set_option, command, fmt::format("{} = {}", option, value));
    // The route takes its packet lifetime from this, and the timewait follows from that.
    if (reply && option == RDMA_OPTION_ID_ACK_TIMEOUT && id.stage <= Stage::resolved)
        id.has_short_timewait = value > 0 && value <= 10 && !queue_pairs_.is_iwarp();
    if (reply)
        ++coverage_[fmt::format("option {}", option)];
    return reply;
}

void Walk::set_option(Id& id)
{
    const uint32_t option = dice_.below(4);
    if (dice_.chance(80)) {
        const int value = option == RDMA_OPTION_ID_TOS           ? dice_.below(256)
                          : option == RDMA_OPTION_ID_ACK_TIMEOUT ? dice_.below(20)
                                                                 : dice_.pick({0, 1, 1, 256, -1});
        set_id_option(id, option, value);
        return;
    }
    const std::array<uint8_t, 80> zeros{};
    const bool readable = dice_.chance(70);
    const rdma_ucm_set_option command{pointer_to(readable ? zeros.data() : forbidden_page()), 0,
                                      dice_.below(3), dice_.pick({option, 9U}),
                                      dice_.pick({0U, 2U, 8U, 72U, 1U << 30})};
    issue(id, Command::set_option, command,
          fmt::format("level {} name {} size {} readable {}", command.level, command.optname,
                      command.optlen, readable));
}

void Walk::connect(Id& id)
{
    // TCP would block on a silent host. rxe finds no route to lo, and its QP1 then fails for good.
    const bool is_harmful =
        queue_pairs_.is_iwarp() ? !is_own(id.remote) : id.remote.is_wildcard_or_loopback();
    if (id.remote.family && is_harmful) {
        if (id.stage == Stage::routed)
            id.stage = Stage::finished;
        return;
    }
    rdma_ucm_connect command{.conn_param = parameters(id.qp_type == IBV_QPT_UD ? 180 : 56),
                             .ece = {dice_.word(), dice_.word()}};
    command.conn_param.valid = dice_.chance(97);
    // A number that is in use means a stale connection. In a REP, the outcome would await a retry.
    const auto live = std::ranges::find_if(ids_, [](const Id& other) {
        return other.qp_number && other.stage >= Stage::connecting &&
               other.stage <= Stage::established;
    });
    if (!queue_pairs_.is_iwarp() && live != ids_.end() && dice_.chance(30))
        command.conn_param.qp_num = live->qp_number;
    if (issue(id.channel, id, Command::connect, command, text_of(command.conn_param),
              {sizeof(command), 0, offsetof(rdma_ucm_connect, ece)})) {
        id.stage = Stage::connecting;
        id.may_have_failed = true;
        id.qp_number = command.conn_param.qp_num;
    } else if (id.stage == Stage::routed && dice_.chance(40)) {
        id.stage = Stage::finished;
    }
}

void Walk::accept(Id& id, bool with_parameters)
{
    if (awaits_answer(id))
        return;
    const bool is_datagram = id.qp_type == IBV_QPT_UD;
    rdma_ucm_accept command{.uid = id.name,
                            .conn_param = parameters(is_datagram ? 136 : 196),
                            .ece = {dice_.word(), dice_.word()}};
    command.conn_param.valid = with_parameters;
    const Reply reply = issue(id.channel, id, Command::accept, command, text_of(command.conn_param),
                              {sizeof(command), 0, offsetof(rdma_ucm_accept, ece)});
    if (reply)
        id.stage = with_parameters && !is_datagram ? Stage::accepted : Stage::established;
    else if (reply.flaw == Flaw::none &&
             (id.stage == Stage::requested || id.stage == Stage::responded))
        id.stage = Stage::finished;
}

void Walk::reject(Id& id)
{
    if (awaits_answer(id))
        return;
    rdma_ucm_reject command{.private_data_len = data_size(id.qp_type == IBV_QPT_UD ? 136 : 148),
                            .reason = dice_.pick<uint8_t>({0, 0, 0, 28, 35, 35, 8})};
    dice_.fill(command.private_data);
    if (issue(id, Command::reject, command,
              fmt::format("data {} reason {}", command.private_data_len, command.reason)))
        id.stage = Stage::finished;
}

void Walk::disconnect(Id& id)
{
    if (!would_block(id) && issue(id, Command::disconnect, rdma_ucm_disconnect{}) &&
        id.stage == Stage::disconnected)
        id.stage = Stage::finished;
}

void Walk::notify(Id& id)
{
    const uint32_t event = dice_.pick<uint32_t>(
        {IBV_EVENT_COMM_EST, IBV_EVENT_COMM_EST, IBV_EVENT_PATH_MIG, IBV_EVENT_QP_FATAL, 99});
    // Deliberate: migration-without-alternate.
    if (event == IBV_EVENT_PATH_MIG && !queue_pairs_.is_iwarp() && id.stage >= Stage::accepted)
        return;
    if (issue(id, Command::notify, rdma_ucm_notify{0, event}, std::to_string(event)))
        confirm_responses();
}

/// Deliberate: early retries. A side that has been notified can disconnect before the other has
/// confirmed. Its DREQ is then dropped, and what follows would depend on when that is repeated.
void Walk::confirm_responses()
{
    const bool was_careful = std::exchange(careful_, true);
    read_all_channels();
    for (Id& id : ids_)
        if (id.stage == Stage::responded)
            accept(id, false);
    careful_ = was_careful;
}

void Walk::query(Id& id)
{
    // Deliberate: failed-connect-keeps-destination.
    if (queue_pairs_.is_iwarp() && id.may_have_failed)
        return;
    const rdma_ucm_query command{.option = dice_.pick({0U, 0U, 1U, 1U, 2U, 2U, 3U})};
    const auto ask = [&](Command which, size_t size, size_t older_size) {
        return issue(id.channel, id, which, command, std::to_string(command.option),
                     {sizeof(command), size, sizeof(command), older_size});
    };
    std::string seen;
    if (dice_.chance(35)) {
        using Route = rdma_ucm_query_route_resp;
        if (const Reply reply =
                ask(Command::query_route, sizeof(Route), offsetof(Route, ibdev_index)))
            seen = transcript_.route(reply.response);
    } else if (command.option == RDMA_USER_CM_QUERY_PATH) {
        const size_t older_size = 8 + dice_.below(2) * sizeof(ib_path_rec_data);
        if (const Reply reply = ask(Command::query, sizeof(Response::paths), older_size))
            seen = transcript_.paths(reply.response);
    } else {
        using Addresses = rdma_ucm_query_addr_resp;
        if (const Reply reply =
                ask(Command::query, sizeof(Addresses), offsetof(Addresses, ibdev_index)))
            seen = Transcript::addresses(reply.response);
    }
    if (!seen.empty())
        transcript_.note("  " + seen);
}

void Walk::describe_qp(Id& id)
{
    const uint32_t state = dice_.chance(85) ? IBV_QPS_INIT + dice_.below(3) : dice_.below(9);
    const Reply reply = issue(id, Command::init_qp_attr, rdma_ucm_init_qp_attr{.qp_state = state},
                              std::to_string(state), sizeof(ib_uverbs_qp_attr));
    if (reply)
        transcript_.note("  " + transcript_.qp(reply.response));
    if (reply && reply.response.qp.sq_psn)
        ++coverage_["ready to send"];
}

} // namespace cmxx::ucm
