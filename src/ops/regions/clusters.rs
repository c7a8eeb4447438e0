//! Finding the Kafka cluster that was the home, among those that the configuration names.

use futures::future::join_all;

use crate::control::Home;
use crate::ports::{Log, TopicIds};
use crate::route::Feed;

/// A Kafka cluster that has some of our topics.
pub struct Cluster<L> {
    pub home: Home<L>,
    pub topics: TopicIds,
}

/// The home's cluster and the feeds', as far as they answer and have topics of ours.
pub async fn answering<L: Log>(home: &Home<L>, feeds: &[Feed<L>]) -> Vec<Cluster<L>> {
    let look = |log: &L| {
        let home = Home { log: log.clone(), watcher: Default::default(), ..home.clone() };
        async move { home.topics_found().await.map(|topics| Cluster { home, topics }) }
    };
    let looks: Vec<_> = [&home.log].into_iter().chain(feeds.iter().map(|feed| &feed.log)).map(look).collect();
    let mut found = Vec::<Cluster<L>>::new();
    for cluster in join_all(looks).await.into_iter().flatten() {
        if !cluster.topics.is_empty() && found.iter().all(|other| other.topics != cluster.topics) {
            found.push(cluster);
        }
    }
    found
}

/// The one that has these topics. It cannot be drained if any of them is missing there.
pub fn find<'a, L>(clusters: &'a [Cluster<L>], topics: &TopicIds) -> Option<&'a Cluster<L>> {
    let has_all = |cluster: &&Cluster<L>| topics.keys().all(|name| cluster.topics.contains_key(name));
    clusters.iter().filter(has_all).find(|cluster| cluster.topics.iter().any(|(name, id)| topics.get(name) == Some(id)))
}
