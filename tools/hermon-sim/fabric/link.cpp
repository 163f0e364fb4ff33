// SPDX-License-Identifier: GPL-2.0
#include "fabric/link.hpp"

namespace cmxx::sim {
namespace {

constexpr size_t low_water = 64;
constexpr size_t high_water = 256;
constexpr size_t capacity = 16'384;

} // namespace

PacketQueue::PacketQueue(Scheduler& scheduler, std::function<void(Packet)> deliver,
                         std::function<void()> relieved)
    : scheduler_(scheduler), deliver_(std::move(deliver)), relieved_(std::move(relieved)),
      timer_(scheduler, [this] { deliver_first(); })
{
}

bool PacketQueue::push(Packet packet, Duration delay)
{
    if (entries_.size() == capacity)
        return false;
    if (entries_.empty())
        timer_.start(delay);
    entries_.push_back({.due = scheduler_.now() + delay, .packet = std::move(packet)});
    congested_ |= entries_.size() >= high_water;
    return true;
}

void PacketQueue::clear()
{
    entries_.clear();
    timer_.cancel();
    relieve();
}

void PacketQueue::deliver_first()
{
    Packet packet = std::move(entries_.front().packet);
    entries_.pop_front();
    if (!entries_.empty())
        timer_.start(entries_.front().due - scheduler_.now());
    deliver_(std::move(packet));
    relieve();
}

void PacketQueue::relieve()
{
    if (entries_.size() <= low_water && std::exchange(congested_, false))
        relieved_();
}

Cable::Direction::Direction(Scheduler& scheduler, LinkEnd& from, LinkEnd& to)
    : from(from), to(to), queue(
                              scheduler, [&to](Packet packet) { to.receive(std::move(packet)); },
                              [&from] { from.ready(); })
{
}

Cable::Cable(Scheduler& scheduler, LinkEnd& first, LinkEnd& second)
    : directions_{{{scheduler, first, second}, {scheduler, second, first}}}
{
    first.link = second.link = this;
    Cable::retrain();
}

Cable::~Cable()
{
    for (Direction& direction : directions_)
        direction.from.link = nullptr;
}

void Cable::set_plugged(bool plugged)
{
    if (std::exchange(plugged_, plugged) != plugged)
        retrain();
}

void Cable::retrain()
{
    set_up(false);
    set_up(plugged_ && directions_[0].from.willing() && directions_[1].from.willing());
}

void Cable::set_up(bool up)
{
    if (std::exchange(up_, up) == up)
        return;
    for (Direction& direction : directions_) {
        direction.queue.clear();
        direction.from.link_changed(up);
    }
}

bool Cable::send(const LinkEnd& from, Packet packet)
{
    return up_ && directions_[index_of(from)].queue.push(std::move(packet));
}

bool Cable::congested(const LinkEnd& from) const
{
    const Direction& direction = directions_[index_of(from)];
    return direction.queue.congested() || direction.to.backed_up();
}

void Cable::grant_credit(const LinkEnd& from)
{
    directions_[index_of(from)].to.ready();
}

} // namespace cmxx::sim
