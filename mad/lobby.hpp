// SPDX-License-Identifier: GPL-2.0
/// A listener's backlog: so many places, and a queue of the requests that wait for one.
#pragma once

#include "base/list.hpp"
#include "kernel/lock.hpp"
#include "kernel/memory.hpp"

namespace cmxx::mad {

class Connection;

/// A request's standing with a lobby.
struct Seat {
    Ref<cmxx_lobby> lobby;
    /// It has been given a place, which it must use or give back.
    bool has_place = false;
    ListHook hook;
    Ref<Connection> request;
};

} // namespace cmxx::mad

/// Places go strictly in order of arrival. A sender takes an answer out of turn as a sign of loss.
struct cmxx_lobby : cmxx::Counted<cmxx_lobby> {
public:
    /// Past this a request is dropped, and its sender has to retry.
    static constexpr cmxx::u32 most_waiting = 32768;

    enum class Seating : cmxx::u8 { seated, placed, full };

    void resize(cmxx::u32 places);
    void count(cmxx::u32& places, cmxx::u32& requests);
    /// Takes a place, if there is one that nobody is waiting for.
    bool try_enter();
    bool is_crowded() { return room_.lock()->waiting == most_waiting; }
    Seating seat(cmxx::mad::Seat& seat, cmxx::mad::Connection& request);
    void leave();

private:
    struct Room {
        bool take_place()
        {
            const bool is_free = seats.empty() && taken < places;
            taken += is_free;
            return is_free;
        }

        cmxx::List<cmxx::mad::Seat, &cmxx::mad::Seat::hook> seats;
        cmxx::u32 waiting = 0;
        cmxx::u32 places = 0;
        cmxx::u32 taken = 0;
    };

    /// Returns whether a request got a place.
    bool admit(cmxx::u32 freed);

    cmxx::Guarded<Room> room_{cmxx::lock_class<"ib_cm.lobby">};
};
