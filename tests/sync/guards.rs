//! Guards and permits that are mapped, downgraded, split and moved, and the types' auto traits.

use std::cell::Cell;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use tendu::sync::*;

use crate::Wait;

#[test]
fn a_mapped_mutex_guard_holds_the_lock_until_it_is_dropped() {
    let mutex = Arc::new(Mutex::new((0, [0, 0])));
    let whole = MutexGuard::try_map(mutex.try_lock().unwrap(), |it| it.1.get_mut(2)).unwrap_err();
    let mut part = MappedMutexGuard::map(MutexGuard::map(whole, |it| &mut it.1), |it| &mut it[0]);
    *part = 1;
    assert_eq!(format!("{mutex:?} {part}"), "Mutex { data: <locked> } 1");
    drop(part);

    let part = OwnedMutexGuard::map(mutex.clone().try_lock_owned().unwrap(), |it| &mut it.1);
    let mut part = OwnedMappedMutexGuard::try_map(part, |it| it.get_mut(1)).unwrap();
    assert!(mutex.try_lock().is_err());
    std::thread::spawn(move || *part = 2).join().unwrap();
    assert_eq!(format!("{mutex:?}"), "Mutex { data: (0, [1, 2]) }");
    assert_eq!(Arc::strong_count(&mutex), 1);
}

#[test]
fn a_downgrade_lets_in_the_next_readers_and_no_writer() {
    let lock = Arc::new(RwLock::new((1, 2)));
    for owned in [false, true] {
        let borrowed = (!owned).then(|| lock.try_write().unwrap());
        let owned = lock.clone().try_write_owned().ok();
        let (mut reader, mut writer) = (Wait::new(lock.read()), Wait::new(lock.write()));
        assert!(reader.poll(false).is_none() && writer.poll(false).is_none());
        let borrowed = borrowed.map(|it| RwLockWriteGuard::downgrade_map(it, |it| &it.1));
        let owned = owned.map(|it| OwnedRwLockReadGuard::map(it.downgrade(), |it| &it.1));
        assert_eq!(borrowed.as_deref().or(owned.as_deref()), Some(&2));
        drop(reader.poll(true));
        writer.poll(false);
        drop((borrowed, owned));
        let part = RwLockWriteGuard::map(writer.poll(true).unwrap(), |it| &mut it.0);
        assert!(lock.try_read().is_err() && *part == 1);
    }
    assert!(lock.try_write().is_ok());
}

#[test]
fn permits_are_split_merged_and_forgotten_exactly() {
    static SEMAPHORE: Semaphore = Semaphore::const_new(10);
    let mut six = SEMAPHORE.try_acquire_many(6).unwrap();
    assert!(six.split(7).is_none());
    let mut two = six.split(2).unwrap();
    two.merge(SEMAPHORE.try_acquire().unwrap());
    assert_eq!((two.num_permits(), six.num_permits()), (3, 4));
    six.forget();
    drop(two);
    assert_eq!([4, 4, 4].map(|n| SEMAPHORE.forget_permits(n)), [4, 2, 0]);
}

#[test]
fn a_permit_sends_to_a_closed_receiver_and_not_to_a_dropped_one() {
    let ((sender, mut receiver), message) = (mpsc::channel(2), Arc::new(()));
    let [early, late] = [(); 2].map(|()| sender.clone().try_reserve_owned().unwrap());
    receiver.close();
    early.send(message.clone());
    assert_eq!(receiver.len(), 1);
    drop(receiver);
    late.send(message.clone());
    assert_eq!((Arc::strong_count(&message), sender.capacity()), (1, 2));
}

#[test]
fn handles_are_send_sync_and_unwind_safe_for_any_message_that_is_send() {
    fn check<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    fn send_and_sync<T: Send + Sync>() {}
    type M = Cell<u8>;
    check::<(mpsc::Sender<M>, mpsc::WeakSender<M>, mpsc::Receiver<M>)>();
    check::<(mpsc::UnboundedSender<M>, mpsc::UnboundedReceiver<M>)>();
    check::<(
        mpsc::Permit<M>,
        mpsc::PermitIterator<M>,
        mpsc::OwnedPermit<M>,
    )>();
    check::<(oneshot::Sender<M>, oneshot::Receiver<M>)>();
    check::<(broadcast::Sender<M>, broadcast::Receiver<M>)>();
    check::<(watch::Sender<u8>, watch::Receiver<u8>)>();
    check::<(Notify, Barrier, Semaphore, OwnedSemaphorePermit)>();
    send_and_sync::<(Mutex<M>, RwLock<u8>, OnceCell<u8>, SetOnce<u8>)>();
    send_and_sync::<(
        MutexGuard<u8>,
        OwnedMappedMutexGuard<u8>,
        OwnedRwLockReadGuard<u8>,
    )>();
    send_and_sync::<(channel::Sender<M>, channel::Receiver<M>)>();
}
