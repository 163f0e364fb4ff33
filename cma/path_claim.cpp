// SPDX-License-Identifier: GPL-2.0
#include "cma/path_claim.hpp"

#include "cma/ib_backend.hpp"
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

using Id = rdma_id_private;

bool is_primary(const sa_path_rec& record)
{
    return !record.flags || record.flags & IB_PATH_GMP;
}

bool leads_alike(const sa_path_rec& one, const sa_path_rec& other)
{
    return __builtin_memcmp(&one.opa, &other.opa, sizeof(one.opa)) == 0 && one.sl == other.sl &&
           one.mtu == other.mtu && one.rate == other.rate && one.pkey == other.pkey;
}

/// Only the consumer that was meant can give these.
bool is_consumers_rejection(const ib_cm_event& event)
{
    return event.event == IB_CM_REJ_RECEIVED &&
           one_of(event.param.rej_rcvd.reason, IB_CM_REJ_CONSUMER_DEFINED,
                  IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED);
}

} // namespace

PathClaim::PathClaim(Id& id, unsigned long query_timeout_ms)
    : timeout_ms(query_timeout_ms), id_(share(id))
{
    Timer::bind<&PathClaim::timer_, &PathClaim::on_silence>(*this);
}

PathClaim::~PathClaim() = default;

Result<> PathClaim::resolve(Id& id, const PathKey& key, unsigned long timeout_ms)
{
    end(id);
    // The answer can come, and the consumer destroy the id, before the call returns.
    const auto claim = TRY(make_ref<PathClaim>(GFP_KERNEL_ACCOUNT, id, timeout_ms));
    id.path_claim = claim;
    // A look-up does not name its GID, so a stranger at an old LID might answer it.
    Result<bool> waits = manager->paths.find(key, *claim, !id.is_datagram());
    if (!waits)
        end(id);
    if (TRY(waits))
        return {};
    claim->stage_.store(Stage::remembered);
    claim->proofs_seen_ = claim->path->proofs.load();
    id.finish_route(claim->give_path().status());
    return {};
}

void PathClaim::end(Id& id)
{
    const Ref<PathClaim> claim = std::exchange(id.path_claim, {});
    if (!claim)
        return;
    claim->timer_.cancel(*claim);
    if (claim->path && one_of(claim->stage_.load(), Stage::resolving, Stage::checking))
        claim->path->stop_waiting(*claim);
}

void PathClaim::on_answer()
{
    if (stage_.replace(Stage::checking, Stage::checked)) {
        id_->raise_later(Notice::path_doubted);
        return;
    }
    stage_.store(Stage::fresh);
    id_->finish_route(give_path().status());
}

void PathClaim::on_silence()
{
    id_->raise_later(Notice::path_doubted);
}

Result<> PathClaim::give_path()
{
    TRY(check(path->status()));
    rdma_route& route = id_->id.route;
    Box<ExtraPaths>& extra = id_->extra_paths;
    bool has_primary = false;
    for (const sa_path_rec& record : path->records()) {
        if (is_primary(record)) {
            id_->path = record;
            has_primary = true;
            continue;
        }
        TRY(require(record.flags & (IB_PATH_INBOUND | IB_PATH_OUTBOUND), EINVAL));
        if (!extra)
            extra = TRY(Box<ExtraPaths>::make(GFP_KERNEL));
        if (record.flags & IB_PATH_INBOUND)
            route.path_rec_inbound = &(extra->inbound = record);
        else
            route.path_rec_outbound = &(extra->outbound = record);
    }
    TRY(require(has_primary, EINVAL));
    id_->use_path();
    return {};
}

void PathClaim::on_request_sent(const rdma_conn_param& parameters)
{
    if (stage_.load() != Stage::remembered)
        return;
    request_ = parameters;
    if (copy_into(request_data_, bytes_at(parameters.private_data, parameters.private_data_len)))
        request_.private_data = request_data_.data();
    watch();
}

void PathClaim::watch()
{
    timer_.arm(*this, coarse_now() + patience_us);
}

bool PathClaim::intercept(const ib_cm_event& event)
{
    const bool rejected = event.event == IB_CM_REJ_RECEIVED;
    const bool failed = rejected || one_of(event.event, IB_CM_REQ_ERROR, IB_CM_SIDR_REQ_ERROR);
    if (failed)
        manager->paths.forget(*path);
    else
        path->proofs.add(1);
    if (!failed || stage_.load() == Stage::fresh || is_consumers_rejection(event)) {
        end(*id_);
        return false;
    }
    failure_ = event;
    if (rejected) {
        __builtin_memcpy(failure_data_.data(), event.private_data, failure_data_.size());
        failure_->private_data = failure_data_.data();
    }
    id_->raise_later(Notice::path_doubted);
    return true;
}

/// Returns whether there is an answer from the administrator that is newer than the doubted one.
bool PathClaim::is_checked()
{
    if (stage_.load() != Stage::remembered)
        return stage_.load() == Stage::checked;
    // A peer that answers others along this path is only slow.
    if (const u32 proofs = path->proofs.load(); !failure_ && proofs != proofs_seen_) {
        proofs_seen_ = proofs;
        watch();
        return false;
    }
    const Ref<Path> doubted = path;
    manager->paths.forget(*doubted);
    stage_.store(Stage::checking);
    if (Result<bool> waits = manager->paths.find(doubted->key(), *this, true); waits && *waits)
        return false;
    stage_.store(Stage::checked);
    return true;
}

bool PathClaim::has_moved() const
{
    for (const sa_path_rec& record : path->records())
        if (is_primary(record) && !leads_alike(record, id_->path))
            return true;
    return false;
}

const ib_cm_event* PathClaim::review()
{
    if (!is_checked())
        return nullptr;
    const bool moved = has_moved();
    // The withdrawal fails if an answer has just come, and intercept() is about to see that.
    if (!failure_ && (!moved || cmxx_ib_cm_withdraw(static_cast<ib_cm_id*>(id_->transport))))
        return nullptr;
    stage_.store(Stage::fresh);
    if (moved && give_path() && IbBackend::request(*id_, request_))
        return nullptr;
    if (!failure_)
        failure_.emplace().event = IB_CM_REQ_ERROR;
    return &*failure_;
}

} // namespace cmxx::cma
