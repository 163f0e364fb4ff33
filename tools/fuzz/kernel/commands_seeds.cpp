// SPDX-License-Identifier: GPL-2.0
/// The lives of a client, a server and a member of a group. Every command is run, and must work.
#include "tools/fuzz/kernel/commands.hpp"
#include "kernel/address.hpp"
#include "tools/tests/ucm/command.hpp"

namespace cmxx::fuzz {
namespace {

using ucm::Command;

constexpr u64 uid = 0x7f00'1234'5678;
constexpr rdma_ucm_conn_param parameters{.qp_num = 17, .private_data_len = 8, .valid = 1};

/// Handles are given out from zero.
class Life {
public:
    Life(u16 family, u16 space) : address_(Address::any(family))
    {
        address_.set_host(Gid::of_ipv4(0x0a000001));
        write(Command::create_id, rdma_ucm_create_id{uid, response_address, space, IB_QPT_RC});
    }

    Script as_client()
    {
        resolve();
        report(0, RDMA_CM_EVENT_ADDR_RESOLVED);
        set_option(RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, u8{32});
        set_option(RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, u8{14});
        set_option(RDMA_OPTION_IB, RDMA_OPTION_IB_PATH,
                   ib_path_rec_data{IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL});
        write(Command::resolve_route, rdma_ucm_resolve_route{0, 2000});
        report(0, RDMA_CM_EVENT_ROUTE_RESOLVED);
        write(Command::query_route, rdma_ucm_query{response_address});
        for (const u32 option :
             {RDMA_USER_CM_QUERY_ADDR, RDMA_USER_CM_QUERY_PATH, RDMA_USER_CM_QUERY_GID})
            write(Command::query, rdma_ucm_query{response_address, 0, option});
        write(Command::connect, rdma_ucm_connect{parameters});
        report(0, RDMA_CM_EVENT_CONNECT_RESPONSE);
        write(Command::init_qp_attr, rdma_ucm_init_qp_attr{response_address, 0, IB_QPS_RTR});
        write(Command::accept, rdma_ucm_accept{});
        write(Command::disconnect, rdma_ucm_disconnect{});
        write(Command::destroy_id, rdma_ucm_destroy_id{response_address});
        return script_;
    }

    Script as_server()
    {
        set_option(RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, 1);
        set_option(RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, 1);
        bind();
        write(Command::listen, rdma_ucm_listen{0, 16});
        report(0, RDMA_CM_EVENT_CONNECT_REQUEST);
        write(Command::accept, rdma_ucm_accept{uid, parameters, 1});
        write(Command::notify, rdma_ucm_notify{1, IB_EVENT_COMM_EST});
        report(1, RDMA_CM_EVENT_ESTABLISHED);
        report(0, RDMA_CM_EVENT_CONNECT_REQUEST);
        write(Command::reject, rdma_ucm_reject{2, 8});
        write(Command::migrate_id, rdma_ucm_migrate_id{response_address, 1, 0}, 1);
        add({Action::poll, {}});
        add({Action::remove_device, {}});
        add({Action::reopen, {}});
        return script_;
    }

    Script as_member()
    {
        bind();
        rdma_ucm_join_ip_mcast by_ip{response_address, uid};
        rdma_ucm_join_mcast by_any{response_address, uid, 0, size()};
        if (address_.is_ip())
            write(Command::join_ip_mcast, with_address(by_ip, by_ip.addr));
        write(Command::join_mcast, with_address(by_any, by_any.addr));
        report(0, RDMA_CM_EVENT_MULTICAST_JOIN);
        write(Command::leave_mcast, rdma_ucm_destroy_id{response_address});
        add({Action::fail, {bytes_of(u8{1})}});
        return script_;
    }

private:
    u16 size() const { return address_.size(); }

    template <class T> T& with_address(T& command, auto& field) const
    {
        __builtin_memcpy(&field, &address_, min(address_.size(), sizeof(field)));
        return command;
    }

    void add(const Step& step)
    {
        insist(program_.run(script_.emplace_back(step)) >= 0, "a seed's commands work");
    }

    void write(Command command, const auto& arguments, u8 file = 0, Bytes more = {})
    {
        const rdma_ucm_cmd_hdr header{number(command), sizeof(arguments), 1024};
        add({Action::write, {bytes_of(file), bytes_of(header), bytes_of(arguments), more}});
    }

    void report(u8 id, u8 kind)
    {
        add({Action::event, {bytes_of(News{id, kind, 1, 0}), bytes_of(uid)}});
        write(Command::get_event, rdma_ucm_get_event{response_address});
    }

    void set_option(u32 level, u32 name, const auto& value)
    {
        const u64 behind = command_address + sizeof(rdma_ucm_cmd_hdr) + sizeof(rdma_ucm_set_option);
        write(Command::set_option, rdma_ucm_set_option{behind, 0, level, name, sizeof(value)}, 0,
              bytes_of(value));
    }

    void bind()
    {
        rdma_ucm_bind_ip by_ip{};
        rdma_ucm_bind by_any{0, size()};
        if (address_.is_ip())
            write(Command::bind_ip, with_address(by_ip, by_ip.addr));
        else
            write(Command::bind, with_address(by_any, by_any.addr));
    }

    void resolve()
    {
        rdma_ucm_resolve_ip by_ip{};
        rdma_ucm_resolve_addr by_any{.dst_size = size()};
        if (address_.is_ip())
            write(Command::resolve_ip, with_address(by_ip, by_ip.dst_addr));
        else
            write(Command::resolve_addr, with_address(by_any, by_any.dst_addr));
    }

    Program program_;
    Script script_;
    Address address_;
};

} // namespace

std::vector<Script> seeds()
{
    std::vector<Script> all;
    for (const u16 family : {AF_INET, AF_INET6, AF_IB}) {
        const u16 space = family == AF_IB ? RDMA_PS_IB : RDMA_PS_TCP;
        all.push_back(Life(family, space).as_client());
        all.push_back(Life(family, space).as_server());
        all.push_back(Life(family, RDMA_PS_UDP).as_member());
    }
    return all;
}

} // namespace cmxx::fuzz
