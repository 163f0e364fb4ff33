// SPDX-License-Identifier: GPL-2.0
/// An ib_cm_id: the shell that gives a proto::Machine its lock, timer, tables and packets.
#pragma once

#include <optional>

#include "kernel/work.hpp"
#include "mad/listener.hpp"
#include "mad/lobby.hpp"
#include "mad/path.hpp"
#include "mad/proto/machine.hpp"

namespace cmxx::mad {

/// A message as the consumer composed it, kept for as long as it may have to be sent again.
using Draft = Box<wire::Mad>;

/// An event on its way to the consumer.
struct Notice {
    proto::Event event = proto::Event::none;
    Packet packet;
    /// For a request that has been told to wait.
    Seat seat;
    ListHook hook;
};

/// Finds the connection that a request began, for its duplicates.
struct RequestKey {
    bool operator==(const RequestKey&) const = default;

    /// A request may name another port than the one that it comes in on.
    const ib_device* device;
    /// The sender's GUID. A SIDR_REQ has none, and a digest of its address stands in.
    u64 sender;
    u32 sender_id;
    u32 is_look_up;
};

/// A remote QP can be in one connection. A second claim to it shows that the first is stale.
struct QpKey {
    bool operator==(const QpKey&) const = default;

    u64 guid;
    u64 number;
};

class Connection : public Counted<Connection> {
public:
    using Machine = proto::Machine;
    using Turn = proto::Turn;

    explicit Connection(ib_device& device);
    ~Connection();

    /// The reference returned belongs to the consumer, and destroy() ends it.
    static Result<Connection*> create(ib_device& device, ib_cm_handler handler, void* context);
    static Connection& of(ib_cm_id* id) { return owner_of(&Connection::id, *id); }
    static void dispose(Connection* connection);
    /// Afterwards no connection on the device has a timer or work outstanding.
    static void halt_all(ib_device& device);

    // For the consumer. Each fails with EINVAL in a state that does not allow it.

    /// Gives the machine one input, which is `bool(Machine&, Turn&)`. `draft` is what the consumer
    /// wants in the message that results, and may be empty.
    template <class Input> Result<> act(Draft draft, const Input& input)
    {
        return act(std::move(draft), Stimulus(input));
    }

    /// The same for an idle id, which gets its routes here.
    template <class Input>
    Result<> start(Route route, Box<Route> alternate, Draft draft, const Input& input)
    {
        TRY(adopt_routes(std::move(route), std::move(alternate)));
        return act(std::move(draft), input);
    }

    Result<ib_cm_id*> listen(u64 service_id, bool shareable, bool prompt);
    Result<> assume_established();
    Result<> migrate();
    Result<> start_over(bool failed);
    Result<> describe_qp(ib_qp_attr& attributes, int& mask);
    /// What becomes of a request that has had no answer. One that is dropped is sent again.
    enum class Unanswered : bool { reject, drop };
    void destroy(Unanswered request);

    u8 count_sends()
    {
        const auto guard = lock_.lock();
        return machine_.count_sends();
    }

    /// Does what its timer was for.
    void expire();

    void set_prompt();
    bool handler_may_block() const { return may_block_; }
    int enter(cmxx_lobby& lobby);
    /// A lobby has admitted this request.
    void resume();

    // For the receive path, in admission.cpp.

    struct Receipt {
        /// EINVAL if the message is not from this connection's peer.
        Result<> result;
        proto::Reception reception = proto::Reception::unexpected;
        /// A REP named a QP that this other connection still has.
        Ref<Connection> stale;
        /// It is a copy of a REP that did so earlier.
        bool disowned = false;
    };

    /// Creates the connection for a new request, and offers it to its listener.
    static Result<> begin(const RequestKey& key, u64 sender, Route route, Box<Route> alternate,
                          Packet& request);
    /// Takes `packet` if it raises an event.
    Receipt receive(Packet& packet);
    bool is_from_peer(const wire::Mad& mad);
    /// Loads the alternate path of a LAP that is new.
    Result<> load_alternate_path(Port& port, const Packet& lap, Route back);

    u32 local_id() const { return machine_.local_id(); }
    /// A hint, for a caller who does not hold the lock.
    bool has_ended() const { return one_of(id.state, IB_CM_IDLE, IB_CM_TIMEWAIT); }
    RequestKey request_key() const { return {id.device, remote_guid_, request_id_, is_look_up_}; }
    QpKey qp_key() const { return {remote_guid_, claimed_qpn_}; }

    ib_cm_id id{};
    TableHook by_local_id;
    TableHook by_request;
    TableHook by_qp;
    Connection* next_handed_off = nullptr;

private:
    /// A borrowed `bool(Machine&, Turn&)`, so that the code around each input exists once.
    class Stimulus {
    public:
        template <class Input>
        explicit Stimulus(const Input& input)
            : input_(&input), call_([](const void* erased, Machine& machine, Turn& turn) -> bool {
                  return (*static_cast<const Input*>(erased))(machine, turn);
              })
        {
        }

        bool operator()(Machine& machine, Turn& turn) const { return call_(input_, machine, turn); }

    private:
        const void* input_;
        bool (*call_)(const void*, Machine&, Turn&);
    };

    /// What is left to do after a step, once the lock is dropped.
    struct Sequel : Pinned {
        ~Sequel();
        /// Has room in its window for waiting connections.
        Ref<Peer> peer;
        proto::Event event = proto::Event::none;
    };

    /// Who has the job of delivering the notices. It is `suspended` in a lobby, and between a
    /// handler's refusal and the id's destruction.
    enum class Courier : u8 { nobody, work, handler, suspended };

    // connection.cpp
    static Result<Ref<Connection>> make(ib_device& device);
    Result<> act(Draft draft, Stimulus input);
    void take_local_id();
    Result<> adopt_routes(Route route, Box<Route> alternate);
    bool step(Stimulus input, Draft draft, Sequel& sequel);
    Result<> step_and_tell(Stimulus input, Packet* packet, bool in_receive);
    void transmit(wire::Attribute attribute, bool again);
    void settle();
    void abandon(Unanswered request, Sequel& sequel);
    void on_timer();
    void settle_pending();
    static void launch_waiting(Peer& peer);

    // admission.cpp
    bool enter_request_tables();
    Ref<Connection> claim_qp(u32 remote_qpn);

    // delivery.cpp
    void post(Box<Notice> notice);
    void hand_over();
    void run();
    void deliver(Notice& notice, Box<Notice> owned, bool may_block);
    int offer_request(Notice& notice);
    void report_refusal(const Notice& notice, cmxx_refusal_reason reason);
    int call_handler(Notice& notice, ib_cm_id* listener);
    bool put_off(Notice& notice, Box<Notice>& owned);
    bool end_delivery(bool refused);

    SpinLock lock_{lock_class<"ib_cm.connection">};
    Machine machine_;
    Route route_;
    Box<Route> alternate_;
    Draft draft_;
    Box<Listener> listener_;
    Timer timer_;

    /// Parts of the table keys, which stay put while the machine moves on.
    u64 remote_guid_ = 0;
    u32 request_id_ = 0;
    u32 claimed_qpn_ = 0;

    List<Notice, &Notice::hook> notices_;
    work_struct work_{};
    /// The notice that the handler has now.
    Notice* current_ = nullptr;
    /// A destroyer that waits for the handler.
    Completion* destroyer_ = nullptr;
    Courier courier_ = Courier::nobody;
    bool may_block_ = true;
    bool is_look_up_ = false;
    bool prompt_ = false;
    bool destroyed_ = false;
    /// Its timer has run out, and it is waiting for expire().
    Atomic<bool> expired_;
    /// It counts among its port's orphans.
    bool orphan_ = false;
    /// A consumer has taken or refused the request that began it.
    bool offered_ = false;
    /// The allowance that it uses for as long as that request is pending.
    PendingRequests::Share* pending_ = nullptr;
};

} // namespace cmxx::mad
