package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

type LevelUp struct {
	ID       string `json:"id"`
	PlayerID string `json:"player_id"`
	MiniID   string `json:"mini_id"`
	Level    int    `json:"level"`
	Reward   string `json:"reward"`
}

type LevelRevoked struct {
	LevelUpID string `json:"level_up_id"`
}

// Rewards stands for two unique columns, each written in the same database transaction as the reward:
// after a crash, the records since the last commit are read again.
type Rewards struct {
	paid    map[string]LevelUp
	revoked map[string]bool
}

func (rewards Rewards) pay(up LevelUp) {
	if _, isPaid := rewards.paid[up.ID]; isPaid || rewards.revoked[up.ID] || up.Reward == "" {
		return
	}
	rewards.paid[up.ID] = up
	fmt.Printf("%q gets %q for level %d of %q\n", up.PlayerID, up.Reward, up.Level, up.MiniID)
}

// The two topics have no order between them. If the level-up is still to come, its id keeps it from being paid.
func (rewards Rewards) takeBack(revoked LevelRevoked) {
	if up, isPaid := rewards.paid[revoked.LevelUpID]; isPaid && !rewards.revoked[up.ID] {
		fmt.Printf("%q loses %q for level %d of %q\n", up.PlayerID, up.Reward, up.Level, up.MiniID)
	}
	rewards.revoked[revoked.LevelUpID] = true
}

func payRewards(ctx context.Context, brokers, levelUpTopic, group string) error {
	revokedTopic := strings.TrimSuffix(levelUpTopic, "level-up") + "level-revoked"
	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(brokers, ",")...),
		kgo.ConsumeTopics(levelUpTopic, revokedTopic),
		kgo.ConsumerGroup(group),
		// Without this, level-ups of aborted transactions are read too.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	rewards := Rewards{paid: map[string]LevelUp{}, revoked: map[string]bool{}}
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, record := range fetches.Records() {
			if record.Topic == levelUpTopic {
				var up LevelUp
				if err := json.Unmarshal(record.Value, &up); err != nil {
					return err
				}
				rewards.pay(up)
			} else {
				var revoked LevelRevoked
				if err := json.Unmarshal(record.Value, &revoked); err != nil {
					return err
				}
				rewards.takeBack(revoked)
			}
		}
		if err := client.CommitUncommittedOffsets(ctx); err != nil {
			return err
		}
	}
}
