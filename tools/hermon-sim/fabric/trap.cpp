// SPDX-License-Identifier: GPL-2.0
#include "fabric/trap.hpp"

#include "fabric/attributes.hpp"

namespace cmxx::sim {
namespace {

constexpr unsigned tries = 10;
constexpr std::chrono::seconds pause{1};
constexpr u8 urgent = 1;
constexpr u8 informational = 4;

void describe(TrapSender::Trap trap, const NodePort& port, Notice& notice)
{
    notice.is_generic = 1;
    notice.trap = number(trap);
    notice.issuer = port.lid();
    if (trap == TrapSender::Trap::link_state) {
        notice.type = urgent;
        notice.producer = number(Node::Type::fabric_switch);
        notice.link.lid = port.lid();
    } else {
        notice.type = informational;
        notice.producer = number(Node::Type::adapter);
        notice.capabilities.lid = port.lid();
        notice.capabilities.mask = port.capabilities();
    }
}

} // namespace

TrapSender::TrapSender(Scheduler& scheduler, const NodePort& port, std::function<void(Packet)> send)
    : port_(port), send_(std::move(send)), timer_(scheduler, [this] { send_once(); })
{
}

void TrapSender::raise(Trap trap)
{
    trap_ = trap;
    transaction_++;
    tries_left_ = tries;
    timer_.start();
}

void TrapSender::notice_repression(const wire::Mad& mad)
{
    if (method_of(mad) == Method::trap_repress && mad.header.transaction_id == transaction_)
        timer_.cancel();
}

void TrapSender::send_once()
{
    if (!port_.lid() || !port_.settings.sm_lid)
        return;
    wire::Mad mad{};
    mad.header.base_version = wire::base_version;
    mad.header.management_class = number(MadClass::subnet);
    mad.header.class_version = agent_class_version;
    mad.header.method = number(Method::trap);
    mad.header.transaction_id = transaction_;
    mad.header.attribute_id = number(SubnetAttribute::notice);
    Smp::of(mad).mkey = port_.settings.mkey;
    describe(trap_, port_, Smp::of(mad).as<Notice>());
    if (--tries_left_)
        timer_.start(pause);
    send_(packet_of(mad, port_.lid(), port_.settings.sm_lid));
}

} // namespace cmxx::sim
