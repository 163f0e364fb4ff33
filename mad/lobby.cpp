// SPDX-License-Identifier: GPL-2.0
#include "mad/lobby.hpp"

#include "mad/connection.hpp"

using namespace cmxx;

void cmxx_lobby::resize(u32 places)
{
    room_.lock()->places = places;
    while (admit(0))
        cond_resched();
}

void cmxx_lobby::count(u32& places, u32& requests)
{
    const auto room = room_.lock();
    places = room->places;
    requests = room->taken + room->waiting;
}

bool cmxx_lobby::try_enter()
{
    return room_.lock()->take_place();
}

cmxx_lobby::Seating cmxx_lobby::seat(mad::Seat& seat, mad::Connection& request)
{
    const auto room = room_.lock();
    // One may have come free since the request was turned away.
    if (room->take_place()) {
        seat.has_place = true;
        return Seating::placed;
    }
    if (room->waiting == most_waiting)
        return Seating::full;
    seat.request = share(request);
    room->seats.push_back(seat);
    ++room->waiting;
    return Seating::seated;
}

void cmxx_lobby::leave()
{
    admit(1);
}

bool cmxx_lobby::admit(u32 freed)
{
    Ref<mad::Connection> request;
    {
        const auto room = room_.lock();
        room->taken -= freed;
        mad::Seat* oldest = room->taken < room->places ? room->seats.pop_front() : nullptr;
        if (!oldest)
            return false;
        --room->waiting;
        ++room->taken;
        oldest->has_place = true;
        request = std::move(oldest->request);
    }
    request->resume();
    return true;
}
