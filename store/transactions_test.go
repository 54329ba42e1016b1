package store

import (
	"testing"

	"kedge/store/control"
	"kedge/store/disk"
	"kedge/store/partition"
)

func TestADeposedCoordinatorCannotAddressAMarkerToALaterLeader(t *testing.T) {
	own, orders := control.Key{Topic: disk.ID{1}}, control.Key{Topic: disk.ID{2}}
	state := &control.State{Topics: map[disk.ID]*control.Topic{
		own.Topic:    {Partitions: []control.Partition{{Leader: 1, Epoch: 4}}},
		orders.Topic: {Partitions: []control.Partition{{Leader: 2, Epoch: 7}}},
	}}
	m := Marker{Key: orders, Serial: partition.Serial{Epoch: 4}}
	if leader := m.address(state, own); leader != 2 || m.Epoch != 7 {
		t.Errorf("the coordinator's marker goes to box %d in epoch %d", leader, m.Epoch)
	}
	m.Serial.Epoch = 3
	if leader := m.address(state, own); leader != control.Nobody {
		t.Errorf("its predecessor's goes to box %d", leader)
	}
}
