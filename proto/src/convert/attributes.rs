use firstfault_model::{Attributes, Cut, Entity, Image, LineTemplate, Role, Severity, Target};

use crate::v1;
use crate::v1::attributes::Entity as WireEntity;

/// What a hint counts for in an excerpt is left out, since an agent sends no excerpts.
impl From<Attributes> for v1::Attributes {
    fn from(attributes: Attributes) -> Self {
        let target =
            |Target { role, address }| v1::Target { role: role.as_str().to_owned(), address };
        let (image, user) = attributes.image.map(|image| (image.reference, image.user)).unzip();
        Self {
            entity: match attributes.entity {
                Entity::Component => None,
                Entity::Node(name) => Some(WireEntity::Node(name)),
                Entity::Resource(name) => Some(WireEntity::Resource(name)),
                Entity::Endpoint(server) => Some(WireEntity::Endpoint(target(server))),
                Entity::Path(server) => Some(WireEntity::Path(target(server))),
                Entity::Client(address) => Some(WireEntity::Client(address)),
                Entity::Workload(uid) => Some(WireEntity::Workload(uid)),
            },
            form: v1::Form::from(attributes.form).into(),
            trust: v1::Trust::from(attributes.trust).into(),
            strength: v1::Strength::from(attributes.strength).into(),
            severity: attributes.severity.map(Severity::as_str).unwrap_or_default().to_owned(),
            fatal: attributes.is_fatal,
            vague: attributes.is_vague,
            lingers: attributes.lingers,
            image: image.unwrap_or_default(),
            image_user: user.map(v1::ImageUser::from).unwrap_or_default().into(),
            alias: attributes.alias.unwrap_or_default(),
            check: attributes.check.unwrap_or_default(),
            cuts: attributes.cuts.into_iter().map(v1::Cut::from).collect(),
            template: attributes.template.map(|LineTemplate { id, grade, depth }| {
                v1::LineTemplate { id, grade: v1::Grade::from(grade).into(), depth: depth.into() }
            }),
        }
    }
}

impl From<v1::Attributes> for Attributes {
    fn from(wire: v1::Attributes) -> Self {
        let target =
            |v1::Target { role, address }| Some(Target { role: Role::named(&role)?, address });
        let (form, trust, strength) =
            (wire.form().into(), wire.trust().into(), wire.strength().into());
        let user = wire.image_user().into();
        let entity = wire.entity.and_then(|entity| match entity {
            WireEntity::Node(name) => Some(Entity::Node(name)),
            WireEntity::Resource(name) => Some(Entity::Resource(name)),
            WireEntity::Endpoint(server) => target(server).map(Entity::Endpoint),
            WireEntity::Path(server) => target(server).map(Entity::Path),
            WireEntity::Client(address) => Some(Entity::Client(address)),
            WireEntity::Workload(uid) => Some(Entity::Workload(uid)),
        });
        Self {
            entity: entity.unwrap_or_default(),
            form,
            trust,
            strength,
            severity: Severity::named(&wire.severity),
            is_fatal: wire.fatal,
            is_vague: wire.vague,
            lingers: wire.lingers,
            image: (!wire.image.is_empty()).then_some(Image { reference: wire.image, user }),
            last_resort: None,
            alias: Some(wire.alias).filter(|alias| !alias.is_empty()),
            check: Some(wire.check).filter(|check| !check.is_empty()),
            cuts: wire.cuts.into_iter().map(Cut::from).collect(),
            template: wire.template.map(|template| LineTemplate {
                id: template.id,
                grade: template.grade().into(),
                depth: template.depth.try_into().unwrap_or(u8::MAX),
            }),
        }
    }
}

impl From<Cut> for v1::Cut {
    fn from(Cut { peer, port, role }: Cut) -> Self {
        let role = role.map(Role::as_str).unwrap_or_default().to_owned();
        Self { peer, port: port.unwrap_or_default().into(), role }
    }
}

impl From<v1::Cut> for Cut {
    fn from(v1::Cut { peer, port, role }: v1::Cut) -> Self {
        let port = u16::try_from(port).ok().filter(|port| *port != 0);
        Self { peer, port, role: Role::named(&role) }
    }
}
