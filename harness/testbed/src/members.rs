//! Reads `CLUSTER NODES`: a cluster's members, as one of them sees them.

use std::ops::RangeInclusive;

use redis::RedisResult;

use super::admin::Admin;

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: String,
    /// `host:port`. The host is empty in a node that has never met another.
    pub address: String,
    /// `hostname:port`, if it announces a name.
    pub alias: Option<String>,
    /// The id of the member that it is a replica of.
    pub primary: Option<String>,
    pub epoch: u64,
    pub slots: Vec<RangeInclusive<u16>>,
    flags: Vec<String>,
}

pub async fn members(node: &Admin) -> RedisResult<Vec<Member>> {
    let text: String = node.query(redis::cmd("CLUSTER").arg("NODES")).await?;
    Ok(text.lines().filter_map(Member::parse).collect())
}

impl Member {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split(' ').collect();
        let [id, addresses, flags, primary, _, _, epoch, _, slots @ ..] = &fields[..] else {
            return None;
        };
        let address = addresses.split(['@', ',']).next()?;
        let (_, port) = address.rsplit_once(':')?;
        let hostname = addresses.split(',').nth(1).filter(|name| !name.is_empty());
        // Slots on the move are in brackets, and still listed plainly by their owner.
        let range = |text: &&str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        Some(Self {
            id: id.to_string(),
            address: address.into(),
            alias: hostname.map(|name| format!("{name}:{port}")),
            primary: (*primary != "-").then(|| primary.to_string()),
            epoch: epoch.parse().ok()?,
            slots: slots.iter().filter_map(range).collect(),
            flags: flags.split(',').map(String::from).collect(),
        })
    }

    pub fn is_myself(&self) -> bool {
        self.flags.iter().any(|flag| flag == "myself")
    }

    /// Whether it is a full member, and not suspected of having failed.
    pub fn is_sound(&self) -> bool {
        !self.flags.iter().any(|flag| ["fail", "fail?", "handshake", "noaddr"].contains(&&**flag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_has_its_names_and_only_the_slots_that_it_owns() {
        let line = "ab 10.0.0.1:7000@17000,one.example,shard-id=1 myself,master - 0 1 7 connected \
                    0-99 200 [300-<-cd]";
        let member = Member::parse(line).unwrap();
        assert_eq!(member.address, "10.0.0.1:7000");
        assert_eq!(member.alias.as_deref(), Some("one.example:7000"));
        assert_eq!((member.epoch, &member.slots[..]), (7, &[0..=99, 200..=200][..]));
        assert!(member.is_myself() && member.is_sound() && member.primary.is_none());

        let replica = Member::parse("cd :7001@17001, slave,fail ab 0 1 7 disconnected").unwrap();
        assert!(!replica.is_sound() && replica.alias.is_none());
        assert_eq!(replica.primary.as_deref(), Some("ab"));
    }
}
