// SPDX-License-Identifier: GPL-2.0
#include "transfer/greeter.hpp"

#include "transfer/file.hpp"

#include <algorithm>

namespace cmxx::transfer {
namespace {

constexpr std::uint32_t queue_key = 0x636d7878;
constexpr std::uint8_t hop_limit = 64;

} // namespace

ibv_ah_attr path_between(const Port& port, const ConnectionDescriptor& peer)
{
    ibv_ah_attr path = {};
    path.port_num = port.number;
    path.dlid = peer.lid;
    path.is_global = !port.is_infiniband() || port.gid_index != 0;
    std::ranges::copy(peer.gid, path.grh.dgid.raw);
    path.grh.sgid_index = port.gid_index;
    path.grh.hop_limit = hop_limit;
    return path;
}

Greeter::Greeter(const Port& port, ibv_pd* domain)
    : port_number_(port.number),
      region_(register_memory(domain, buffers_.get(), sizeof(Buffers), IBV_ACCESS_LOCAL_WRITE)),
      sent_(create_completion_queue(domain->context, 1)),
      received_(create_completion_queue(domain->context, buffers_->incoming.size()))
{
    ibv_qp_init_attr attributes = {};
    attributes.qp_type = IBV_QPT_UD;
    attributes.send_cq = sent_.get();
    attributes.recv_cq = received_.get();
    attributes.cap.max_recv_wr = buffers_->incoming.size();
    attributes.cap.max_send_wr = attributes.cap.max_send_sge = attributes.cap.max_recv_sge = 1;
    queue_pair_.reset(check(ibv_create_qp(domain, &attributes), "cannot create a queue pair"));
    start();
}

/// Also after a failed send or an oversized datagram, either of which can stop the queue pair.
void Greeter::start()
{
    const auto enter = [&](ibv_qp_state state, int given) {
        ibv_qp_attr attributes = {};
        attributes.qp_state = state;
        attributes.port_num = port_number_;
        attributes.qkey = queue_key;
        check_verb(ibv_modify_qp(queue_pair_.get(), &attributes, IBV_QP_STATE | given),
                   "cannot start a datagram queue pair");
    };
    enter(IBV_QPS_RESET, 0);
    for (ibv_wc leftover = {}; next_completion(received_.get(), leftover);) {
    }
    enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    for (std::size_t index = 0; index < buffers_->incoming.size(); ++index)
        post_receive(index);
    enter(IBV_QPS_RTR, 0);
    enter(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

void Greeter::send(const Greeting& greeting, ibv_ah_attr path, std::uint32_t queue_pair)
{
    const Owned<ibv_ah, ibv_destroy_ah> handle(ibv_create_ah(queue_pair_->pd, &path));
    if (!handle)
        return;
    buffers_->outgoing = greeting.encode();
    ibv_sge part = part_of(region_, buffers_->outgoing);
    ibv_send_wr request = {};
    request.opcode = IBV_WR_SEND;
    request.sg_list = &part;
    request.num_sge = 1;
    request.wr.ud = {handle.get(), queue_pair, queue_key};
    post_send(queue_pair_.get(), request);

    ibv_wc completion = {};
    while (!next_completion(sent_.get(), completion)) {
        stop_if_requested();
        usleep(1000);
    }
    if (completion.status != IBV_WC_SUCCESS)
        start();
}

std::optional<Greeter::Heard> Greeter::receive()
{
    for (ibv_wc completion = {}; next_completion(received_.get(), completion);) {
        if (completion.status != IBV_WC_SUCCESS) {
            start();
            break;
        }
        Datagram datagram = buffers_->incoming.at(completion.wr_id);
        post_receive(completion.wr_id);
        const auto greeting = Greeting::decode(datagram.greeting);
        if (!greeting || completion.byte_len != sizeof(datagram))
            continue;
        Heard heard = {*greeting, {}, completion.src_qp};
        ibv_ah_attr path = {};
        if (ibv_init_ah_from_wc(queue_pair_->context, port_number_, &completion, &datagram.header,
                                &path) == 0)
            heard.way_back = path;
        return heard;
    }
    return {};
}

void Greeter::post_receive(std::size_t index)
{
    ibv_sge part = part_of(region_, buffers_->incoming.at(index));
    transfer::post_receive(queue_pair_.get(), index, &part, 1);
}

} // namespace cmxx::transfer
