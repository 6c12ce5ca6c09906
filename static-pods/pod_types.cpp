#include "static-pods/pod_types.h"

#include <map>

#include "common/base/strings.h"

namespace minion::static_pods {
namespace {

// A word that ends in ":" begins an object type, and "+Type" brings in an earlier one's fields.
// Any other word is a field, "name:type", or just "name" for a string. "!" after it makes it
// required, and "@" marks a reference to an API object.
constexpr std::string_view kPodTable = R"(
Pod: apiVersion kind metadata:Metadata! spec:PodSpec! status:dropped
PodList: apiVersion kind metadata:dropped items:dropped
Metadata: name:subdomain! namespace:label labels:{}labelValue annotations:{}string
  creationTimestamp:dropped deletionGracePeriodSeconds:dropped deletionTimestamp:dropped
  finalizers:dropped generateName:dropped generation:dropped managedFields:dropped
  ownerReferences:dropped resourceVersion:dropped selfLink:dropped uid:dropped

PodSpec: activeDeadlineSeconds:positive affinity:Affinity automountServiceAccountToken:bool
  containers:[]Container! dnsConfig:DnsConfig
  dnsPolicy:ClusterFirst|ClusterFirstWithHostNet|Default|None enableServiceLinks:bool
  ephemeralContainers:[]EphemeralContainer hostAliases:[]HostAlias hostIPC:bool hostNetwork:bool
  hostPID:bool hostUsers:bool hostname:label hostnameOverride:subdomain imagePullSecrets:[]Name@
  initContainers:[]Container nodeName nodeSelector:{}labelValue os:Os overhead:{}quantity
  preemptionPolicy:Never|PreemptLowerPriority priority:int32 priorityClassName:subdomain
  readinessGates:[]ReadinessGate resourceClaims:[]PodClaim@ resources:Resources
  restartPolicy:Always|OnFailure|Never runtimeClassName:subdomain schedulerName
  schedulingGates:[]Name securityContext:PodSecurity serviceAccount@ serviceAccountName@
  setHostnameAsFQDN:bool shareProcessNamespace:bool subdomain:label
  terminationGracePeriodSeconds:int64 tolerations:[]Toleration topologySpreadConstraints:[]Spread
  volumes:[]Volume
Name: name
NameValue: name! value
DnsConfig: nameservers:[]ip options:[]NameValue searches:[]searchDomain
HostAlias: ip:ip! hostnames:[]subdomain
Os: name:linux|windows!
ReadinessGate: conditionType:qualifiedName!
PodClaim: name! resourceClaimName resourceClaimTemplateName

Container: name:label! image:image! args:[]string command:[]string env:[]Env envFrom:[]EnvFrom
  imagePullPolicy:Always|IfNotPresent|Never lifecycle:Lifecycle livenessProbe:Probe ports:[]Port
  readinessProbe:Probe resizePolicy:[]ResizePolicy resources:Resources
  restartPolicy:Always|OnFailure|Never restartPolicyRules:[]RestartRule securityContext:Security
  startupProbe:Probe stdin:bool stdinOnce:bool terminationMessagePath
  terminationMessagePolicy:File|FallbackToLogsOnError tty:bool volumeDevices:[]Device
  volumeMounts:[]Mount workingDir
EphemeralContainer: +Container targetContainerName
Port: containerPort:port! hostIP:ip hostPort:0..65535 name:portName protocol:TCP|UDP|SCTP
Resources: claims:[]Claim@ limits:{}quantity requests:{}quantity
Claim: name! request
ResizePolicy: resourceName:cpu|memory! restartPolicy:NotRequired|RestartContainer!
RestartRule: action! exitCodes:ExitCodes
ExitCodes: operator:In|NotIn! values:[]int32
Device: name! devicePath!
Mount: name! mountPath! mountPropagation:None|HostToContainer|Bidirectional readOnly:bool
  recursiveReadOnly:Disabled|IfPossible|Enabled subPath:relativePath subPathExpr:relativePath

Env: name:envName! value valueFrom:EnvSource
EnvSource: configMapKeyRef:KeyRef@ fieldRef:FieldRef fileKeyRef:FileKeyRef
  resourceFieldRef:ResourceRef secretKeyRef:KeyRef@
EnvFrom: configMapRef:OptionalName@ prefix:envName secretRef:OptionalName@
OptionalName: name optional:bool
KeyRef: +OptionalName key!
FieldRef: apiVersion fieldPath!
FileKeyRef: key! optional:bool path:relativePath! volumeName!
ResourceRef: containerName divisor:quantity resource!

Action: exec:Exec httpGet:HttpGet tcpSocket:TcpSocket
Probe: +Action grpc:Grpc failureThreshold:count initialDelaySeconds:count periodSeconds:count
  successThreshold:count terminationGracePeriodSeconds:positive timeoutSeconds:count
Hook: +Action sleep:Sleep
Lifecycle: postStart:Hook preStop:Hook stopSignal
Exec: command:[]string!
HttpGet: host httpHeaders:[]Header path port:portOrName! scheme:HTTP|HTTPS
Header: name:headerName! value
TcpSocket: host port:portOrName!
Grpc: port:port! service
Sleep: seconds:count!

Identity: appArmorProfile:Profile runAsGroup:count runAsNonRoot:bool runAsUser:count
  seLinuxOptions:SeLinux seccompProfile:Profile windowsOptions:Windows
Security: +Identity allowPrivilegeEscalation:bool capabilities:Capabilities privileged:bool
  procMount:Default|Unmasked readOnlyRootFilesystem:bool
PodSecurity: +Identity fsGroup:count fsGroupChangePolicy:Always|OnRootMismatch
  seLinuxChangePolicy:MountOption|Recursive supplementalGroups:[]count
  supplementalGroupsPolicy:Merge|Strict sysctls:[]Sysctl
Sysctl: name:sysctlName! value
Capabilities: add:[]string drop:[]string
Profile: type:Localhost|RuntimeDefault|Unconfined! localhostProfile
SeLinux: level role type user
Windows: gmsaCredentialSpec gmsaCredentialSpecName hostProcess:bool runAsUserName

Affinity: nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity
NodeAffinity: preferredDuringSchedulingIgnoredDuringExecution:[]WeightedNodeTerm
  requiredDuringSchedulingIgnoredDuringExecution:NodeSelector
NodeSelector: nodeSelectorTerms:[]NodeTerm!
NodeTerm: matchExpressions:[]NodeRequirement matchFields:[]NodeRequirement
NodeRequirement: key:qualifiedName! operator:In|NotIn|Exists|DoesNotExist|Gt|Lt! values:[]string
WeightedNodeTerm: preference:NodeTerm weight:1..100!
PodAffinity: preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodTerm
  requiredDuringSchedulingIgnoredDuringExecution:[]PodTerm
PodTerm: labelSelector:Selector matchLabelKeys:[]string mismatchLabelKeys:[]string
  namespaceSelector:Selector namespaces:[]label topologyKey:qualifiedName!
WeightedPodTerm: podAffinityTerm:PodTerm! weight:1..100!
Selector: matchExpressions:[]Requirement matchLabels:{}labelValue
Requirement: key:qualifiedName! operator:In|NotIn|Exists|DoesNotExist! values:[]labelValue
Toleration: effect:NoSchedule|PreferNoSchedule|NoExecute key:qualifiedName operator:Equal|Exists
  tolerationSeconds:int64 value:labelValue
Spread: labelSelector:Selector matchLabelKeys:[]string maxSkew:positive! minDomains:positive
  nodeAffinityPolicy:Honor|Ignore nodeTaintsPolicy:Honor|Ignore topologyKey!
  whenUnsatisfiable:DoNotSchedule|ScheduleAnyway!

Volume: name:label! awsElasticBlockStore:AwsDisk azureDisk:AzureDisk azureFile:AzureFile@
  cephfs:CephFs cinder:Cinder configMap:ConfigMapVolume@ csi:Csi@ downwardAPI:DownwardVolume
  emptyDir:EmptyDir ephemeral:Ephemeral@ fc:FibreChannel flexVolume:Flex flocker:Flocker
  gcePersistentDisk:GceDisk gitRepo:GitRepo glusterfs:GlusterFs@ hostPath:HostPath image:Image
  iscsi:Iscsi nfs:Nfs persistentVolumeClaim:ClaimVolume@ photonPersistentDisk:PhotonDisk
  portworxVolume:Portworx projected:Projected quobyte:Quobyte rbd:Rbd scaleIO:ScaleIo
  secret:SecretVolume@ storageos:StorageOs vsphereVolume:Vsphere
EmptyDir: medium sizeLimit:quantity
HostPath: path:hostPath!
  type:DirectoryOrCreate|Directory|FileOrCreate|File|Socket|CharDevice|BlockDevice
Image: pullPolicy:Always|IfNotPresent|Never reference!
KeyFile: key! mode:mode path:filePath!
ConfigFiles: +OptionalName items:[]KeyFile
ConfigMapVolume: +ConfigFiles defaultMode:mode
SecretVolume: defaultMode:mode items:[]KeyFile optional:bool secretName
DownwardFile: fieldRef:FieldRef mode:mode path:filePath! resourceFieldRef:ResourceRef
DownwardFiles: items:[]DownwardFile
DownwardVolume: +DownwardFiles defaultMode:mode
Projected: defaultMode:mode sources:[]Projection
Projection: clusterTrustBundle:TrustBundle@ configMap:ConfigFiles@ downwardAPI:DownwardFiles
  podCertificate:Certificate@ secret:ConfigFiles@ serviceAccountToken:Token@
TrustBundle: +OptionalName labelSelector:Selector path! signerName
Certificate: certificateChainPath credentialBundlePath keyPath keyType! maxExpirationSeconds:int32
  signerName!
Token: audience expirationSeconds:int64 path!
ClaimVolume: claimName! readOnly:bool
Ephemeral: volumeClaimTemplate:dropped

Disk: fsType readOnly:bool
AwsDisk: +Disk partition:int32 volumeID!
AzureDisk: +Disk cachingMode diskName! diskURI! kind
AzureFile: readOnly:bool secretName! shareName!
CephFs: monitors:[]string! path readOnly:bool secretFile secretRef:Name@ user
Cinder: +Disk secretRef:Name@ volumeID!
Csi: +Disk driver! nodePublishSecretRef:Name volumeAttributes:{}string
FibreChannel: +Disk lun:int32 targetWWNs:[]string wwids:[]string
Flex: +Disk driver! options:{}string secretRef:Name@
Flocker: datasetName datasetUUID
GceDisk: +Disk partition:int32 pdName!
GitRepo: directory repository! revision
GlusterFs: endpoints! path! readOnly:bool
Iscsi: +Disk chapAuthDiscovery:bool chapAuthSession:bool initiatorName iqn! iscsiInterface
  lun:int32 portals:[]string secretRef:Name@ targetPortal!
Nfs: path! readOnly:bool server!
PhotonDisk: fsType pdID!
Portworx: +Disk volumeID!
Quobyte: group readOnly:bool registry! tenant user volume!
Rbd: +Disk image! keyring monitors:[]string! pool secretRef:Name@ user
ScaleIo: +Disk gateway! protectionDomain secretRef:Name@ sslEnabled:bool storageMode storagePool
  system! volumeName
StorageOs: +Disk secretRef:Name@ volumeName volumeNamespace
Vsphere: fsType storagePolicyID storagePolicyName volumePath!
)";

std::string expand_type(const std::string& type) {
  if (type.starts_with("[]")) return "[]" + expand_type(type.substr(2));
  if (type == "int32") return "-2147483648..2147483647";
  if (type == "int64") return "-9223372036854775808..9223372036854775807";
  if (type == "count") return "0..2147483647";
  if (type == "positive") return "1..2147483647";
  if (type == "port") return "1..65535";
  if (type == "mode") return "0..511";
  return type;
}

FieldType parse_field(std::string word) {
  FieldType field{.required = word.ends_with('!'), .names_api_object = word.ends_with('@')};
  if (field.required || field.names_api_object) word.pop_back();
  const auto parts = split(word, ':');
  field.name = parts[0];
  field.type = parts.size() > 1 ? expand_type(parts[1]) : "string";
  return field;
}

using ObjectTypes = std::map<std::string, std::vector<FieldType>, std::less<>>;

ObjectTypes parse_table() {
  ObjectTypes types;
  std::string current;
  for (const std::string& line : split(kPodTable, '\n')) {
    for (const std::string& word : split(trim(line), ' ')) {
      if (word.ends_with(':')) {
        current = word.substr(0, word.size() - 1);
      } else if (word.starts_with('+')) {
        types[current] = types.at(word.substr(1));
      } else {
        types[current].push_back(parse_field(word));
      }
    }
  }
  return types;
}

}  // namespace

const std::vector<FieldType>* fields_of(std::string_view type) {
  static const ObjectTypes types = parse_table();
  const auto found = types.find(type);
  return found != types.end() ? &found->second : nullptr;
}

}  // namespace minion::static_pods
