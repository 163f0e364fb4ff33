// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cma/iwarp/progress.hpp"

namespace cmxx::iwarp {

/// The QP that a connection runs on, or none. A driver's destroy_qp waits until it is released.
///
/// It may outlive the consumer's hold on the device, so it also keeps the device registered, and
/// with that the driver loaded.
class HeldQp : Pinned {
public:
    ~HeldQp() { release(); }

    /// Call with preemption off: nothing protects the QP between the driver's two functions.
    Result<> take(ib_device& device, u32 number)
    {
        ib_qp* qp = device.ops.iw_get_qp(&device, number);
        TRY(require(qp, EINVAL));
        TRY(require(ib_device_try_get(&device), ENODEV));
        device.ops.iw_add_ref(qp);
        qp_ = qp;
        return {};
    }

    void release()
    {
        if (!qp_)
            return;
        ib_device* device = qp_->device;
        device->ops.iw_rem_ref(std::exchange(qp_, nullptr));
        ib_device_put(device);
    }

    /// Unless this fails, the driver will report the connection's end.
    Result<> hang_up(HangUp how)
    {
        // Drivers read SQD as iWARP's closing state.
        return how == HangUp::graceful && move_to(IB_QPS_SQD) ? Result<>() : move_to(IB_QPS_ERR);
    }

private:
    Result<> move_to(ib_qp_state state)
    {
        ib_qp_attr attributes{};
        attributes.qp_state = state;
        const int status = ib_modify_qp(qp_, &attributes, IB_QP_STATE);
        // Drivers refuse the move when the peer has closed first, which is just as good.
        return check(status == -EINVAL ? 0 : status);
    }

    ib_qp* qp_ = nullptr;
};

} // namespace cmxx::iwarp
