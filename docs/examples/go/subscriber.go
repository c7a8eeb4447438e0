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

func payRewards(ctx context.Context, brokers, topic, group string) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(strings.Split(brokers, ",")...),
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		// Without this, level-ups of aborted transactions are read too.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	// This stands for a unique column, written in the same database transaction as the reward:
	// after a crash, the records since the last commit are read again.
	paid := map[string]bool{}
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, record := range fetches.Records() {
			var up LevelUp
			if err := json.Unmarshal(record.Value, &up); err != nil {
				return err
			}
			if up.Reward != "" && !paid[up.ID] {
				paid[up.ID] = true
				fmt.Printf("%q gets %q for level %d of %q\n", up.PlayerID, up.Reward, up.Level, up.MiniID)
			}
		}
		if err := client.CommitUncommittedOffsets(ctx); err != nil {
			return err
		}
	}
}
