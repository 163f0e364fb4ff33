// SPDX-License-Identifier: GPL-2.0
#include "host/trunk.hpp"

#include <cstring>

namespace cmxx::sim {
namespace {

constexpr size_t low_water = 64 << 10;
constexpr size_t high_water = 256 << 10;
constexpr size_t capacity = 16 << 20;
constexpr std::chrono::seconds head_of_queue_lifetime{2};

std::string_view text_of(Bytes bytes)
{
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

} // namespace

Trunk::Trunk(const Home& home, FileDescriptor socket)
    : home_(home), stream_(home.loop, std::move(socket),
                           {.consume = std::bind_front(&Trunk::consume, this),
                            .wrote = [this] { made_progress(); },
                            .closed = [this] { detach(); }}),
      patience_(home.loop.scheduler, [this] { give_up_waiting(); })
{
    greet(false);
}

Trunk::~Trunk()
{
    if (port_)
        port_->link = nullptr;
}

void Trunk::retrain()
{
    greet(false);
    if (port_ && port_->willing())
        greet(true);
}

bool Trunk::send(const LinkEnd& /*from*/, Packet packet)
{
    if (stalled_ || stream_.backlog() >= capacity) {
        home_.counters.add("dropped.stalled");
        return false;
    }
    write_frame(serialize(packet));
    if (stream_.backlog() >= high_water && !std::exchange(congested_, true))
        patience_.start(head_of_queue_lifetime);
    return true;
}

void Trunk::write_frame(Bytes contents)
{
    Be16 length;
    length = contents.size();
    stream_.write(text_of(bytes_at(&length, sizeof length)));
    stream_.write(text_of(contents));
}

void Trunk::greet(bool willing)
{
    const Greeting greeting = {.member = home_.member, .willing = willing};
    write_frame(bytes_at(&greeting, sizeof greeting));
    willing_ = willing;
    update_state();
}

size_t Trunk::consume(std::string_view input)
{
    Be16 length;
    if (input.size() < sizeof length)
        return 0;
    std::memcpy(&length, input.data(), sizeof length);
    if (input.size() < sizeof length + length)
        return 0;

    const Bytes frame = bytes_at(input.data() + sizeof length, length);
    if (frame.size() == sizeof(Greeting)) {
        greeted({.member = frame[0], .willing = frame[1]});
    } else if (auto packet = parse(frame); !packet) {
        home_.counters.add("dropped.malformed");
    } else if (up_) {
        home_.arrived(*packet);
        port_->receive(std::move(*packet));
    }
    return sizeof length + length;
}

void Trunk::greeted(Greeting greeting)
{
    if (!port_) {
        LinkEnd* port = home_.port_towards(greeting.member);
        if (!port) {
            home_.counters.add("dropped.malformed");
            return stream_.close();
        }
        // A member has come back before the end of its old connection was read.
        if (auto* earlier = static_cast<Trunk*>(port->link))
            earlier->stream_.close();
        port_ = port;
        port_->link = this;
        greet(port_->willing());
    }
    peer_willing_ = greeting.willing;
    update_state();
}

void Trunk::update_state()
{
    const bool up = willing_ && peer_willing_;
    if (std::exchange(up_, up) != up)
        port_->link_changed(up);
}

void Trunk::made_progress()
{
    if (!congested_ || !port_)
        return;
    if (stream_.backlog() > low_water)
        return patience_.start(head_of_queue_lifetime);
    patience_.cancel();
    congested_ = stalled_ = false;
    port_->ready();
}

void Trunk::give_up_waiting()
{
    stalled_ = true;
    port_->ready();
}

void Trunk::detach()
{
    made_progress();
    peer_willing_ = false;
    update_state();
    if (port_)
        std::exchange(port_, nullptr)->link = nullptr;
}

} // namespace cmxx::sim
