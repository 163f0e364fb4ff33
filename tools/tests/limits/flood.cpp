// SPDX-License-Identifier: GPL-2.0
#include <sched.h>

#include <rdma/rdma_user_cm.h>

#include <random>

#include "device.hpp"
#include "mad/wire/messages.hpp"
#include "programs.hpp"
#include "tools/tests/ucm/address.hpp"

namespace cmxx::limits {
namespace {

using wire::Attribute;
using wire::Mad;

constexpr u32 management_qpn = 1;
constexpr u32 management_qkey = 0x80010000;
constexpr u16 default_pkey = 0xffff;
constexpr u8 hop_limit = 64;

Gid gid_of(const std::string& ipv4)
{
    return Gid::of_ipv4(be32toh(ucm::Address::ip(ipv4.c_str()).v4.sin_addr.s_addr));
}

class Composer {
public:
    explicit Composer(const Flood& flood)
        : flood_(flood), source_(gid_of(flood.source)), target_(gid_of(flood.target))
    {
    }

    Mad next()
    {
        ++id_;
        // Half of a mixed flood is requests.
        switch (flood_.mixed ? dice_() % 8 : 0) {
        case 1:
            return look_up();
        case 2:
            return noise(static_cast<Attribute>(number(Attribute::req) +
                                                dice_() % (wire::attribute_count + 1)));
        case 3:
            return damaged(request());
        case 4:
            return dice_() % 2 ? last_request_ : noise(Attribute::dreq);
        default:
            return last_request_ = request();
        }
    }

private:
    Mad blank(Attribute attribute) const
    {
        Mad mad{};
        mad.stamp(attribute, id_);
        return mad;
    }

    u64 service(u64 port_space)
    {
        return port_space << 16 | flood_.ports[dice_() % flood_.ports.size()];
    }

    /// IBA annex A11's header, and then what `cmxx bench` takes for a client without a QP.
    void introduce(std::span<u8> private_data) const
    {
        struct {
            u8 version;
            Bits<u8, 7, 4> ip_version;
            Be16 port;
            Gid source;
            Gid target;
            u8 wish;
        } greeting{.wish = 1};
        greeting.ip_version = 4;
        greeting.port = id_ | 0x8000;
        greeting.source.low = source_.ipv4();
        greeting.target.low = target_.ipv4();
        memcpy(private_data.data(), &greeting, sizeof(greeting));
    }

    Mad request()
    {
        // The longest that rdma_cm asks for, so that the target holds on as it would for any peer.
        constexpr u8 response_timeout = 20;
        constexpr u8 retries = 15;
        Mad mad = blank(Attribute::req);
        auto& request = mad.as<wire::ConnectRequest>();
        request.local_id = id_;
        request.service_id = service(RDMA_PS_TCP);
        request.local_guid = guid_;
        request.local_qpn = id_;
        request.remote_response_timeout = response_timeout;
        request.local_response_timeout = response_timeout;
        request.max_cm_retries = retries;
        request.pkey = default_pkey;
        request.mtu = IBV_MTU_1024;
        request.primary.local_gid = source_;
        request.primary.remote_gid = target_;
        request.primary.hop_limit = hop_limit;
        introduce(request.private_data);
        return mad;
    }

    Mad look_up()
    {
        Mad mad = blank(Attribute::sidr_req);
        auto& request = mad.as<wire::ServiceRequest>();
        request.request_id = id_;
        request.pkey = default_pkey;
        request.service_id = service(RDMA_PS_UDP);
        introduce(request.private_data);
        return mad;
    }

    Mad noise(Attribute attribute)
    {
        Mad mad = blank(attribute);
        for (u8& byte : mad.payload)
            byte = dice_();
        return mad;
    }

    Mad damaged(const Mad& mad)
    {
        auto bytes = std::bit_cast<std::array<u8, sizeof(Mad)>>(mad);
        for (int count = 0; count < 8; ++count)
            bytes[dice_() % bytes.size()] = dice_();
        return std::bit_cast<Mad>(bytes);
    }

    const Flood& flood_;
    Gid source_;
    Gid target_;
    /// Each run is a new sender, so that it repeats no id of the run before.
    u32 id_ = std::random_device()();
    u64 guid_ = u64{id_} << 32 | 1;
    std::minstd_rand dice_{flood_.count};
    Mad last_request_{};
};

/// An ordinary datagram QP, aimed at the target's management QP.
class Sender {
public:
    Sender(const Gid& source, const Gid& target)
    {
        ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT, .port_num = 1};
        move_qp(attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
        move_qp({.qp_state = IBV_QPS_RTR}, 0);
        move_qp({.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
        ibv_ah_attr route{.grh = {.dgid = target.as<ibv_gid>(),
                                  .sgid_index = index_of(source),
                                  .hop_limit = hop_limit},
                          .is_global = 1,
                          .port_num = 1};
        route_.reset(check(ibv_create_ah(device_.domain.get(), &route), "finding the target"));
    }

    /// Returns when they have all left.
    void send(Composer& composer, size_t count)
    {
        std::array<ibv_sge, Device::queue_depth> pieces{};
        std::array<ibv_send_wr, Device::queue_depth> sends{};
        for (size_t at = 0; at < count; ++at) {
            const bool last = at + 1 == count;
            mads_[at] = composer.next();
            pieces[at] = {reinterpret_cast<uintptr_t>(&mads_[at]), sizeof(Mad), region_->lkey};
            sends[at] = {.next = last ? nullptr : &sends[at + 1],
                         .sg_list = &pieces[at],
                         .num_sge = 1,
                         .opcode = IBV_WR_SEND,
                         .send_flags = last ? unsigned{IBV_SEND_SIGNALED} : 0};
            sends[at].wr.ud = {route_.get(), management_qpn, management_qkey};
        }
        ibv_send_wr* refused = nullptr;
        if (ibv_post_send(qp_.get(), sends.data(), &refused))
            fail("the device refused a send");
        ibv_wc completion{};
        while (ibv_poll_cq(device_.completions.get(), 1, &completion) == 0)
            sched_yield();
        if (completion.status != IBV_WC_SUCCESS)
            fail("a send failed: {}", ibv_wc_status_str(completion.status));
    }

private:
    void move_qp(ibv_qp_attr attributes, int mask)
    {
        if (ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | mask))
            fail("cannot start the QP");
    }

    u8 index_of(const Gid& source) const
    {
        ibv_gid gid{};
        for (int index = 0; ibv_query_gid(device_.context.get(), 1, index, &gid) == 0; ++index)
            if (Gid::of(gid) == source)
                return index;
        fail("the source is not an address of the device");
    }

    Device device_;
    std::array<Mad, Device::queue_depth> mads_{};
    Owned<ibv_mr, ibv_dereg_mr> region_{
        check(ibv_reg_mr(device_.domain.get(), mads_.data(), sizeof(mads_), 0), "registering")};
    Owned<ibv_ah, ibv_destroy_ah> route_;
    Owned<ibv_qp, ibv_destroy_qp> qp_{check(device_.create_qp(IBV_QPT_UD), "creating a QP")};
};

} // namespace

void send_flood(const Flood& flood)
{
    Composer composer(flood);
    Sender sender(gid_of(flood.source), gid_of(flood.target));
    for (size_t left = flood.count; left > 0;) {
        const size_t batch = min(left, Device::queue_depth);
        sender.send(composer, batch);
        left -= batch;
    }
}

} // namespace cmxx::limits
