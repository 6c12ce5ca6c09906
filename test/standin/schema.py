"""The fields of the v1 calls, as far as the stand-in checks them.

A field is `name:Type`, followed by `!` if required, `*` if repeated, `{}` if a map, or `=default`.
The content of an `object` is passed on unchecked.
"""

MESSAGES = {
    "Id": "value:string!",
    "Duration": "nanoseconds:int!",
    "Label": "key:string! value:string",
    "Labels": "labels:Label*",
    "Scalar": "value:double!",
    "Range": "begin:int! end:int!",
    "Ranges": "range:Range*",
    "Allocation": "role:string",
    "Reservation": "type:ReservationType role:string principal:string labels:Labels",
    "Resource": """name:string! type:ValueType! scalar:Scalar ranges:Ranges set:object role:string
        allocation_info:Allocation reservation:Reservation reservations:Reservation* disk:object
        revocable:object shared:object provider_id:Id""",
    "Capability": "type:CapabilityType",
    "FrameworkInfo": """user:string! name:string! id:Id failover_timeout:double=0
        checkpoint:bool=false role:string roles:string* hostname:string principal:string
        webui_url:string capabilities:Capability* labels:Labels""",
    "Uri": "value:string! executable:bool extract:bool=true cache:bool output_file:string",
    "Variable": "name:string! type:VariableType=VALUE value:string",
    "Environment": "variables:Variable*",
    "CommandInfo": """uris:Uri* environment:Environment shell:bool=true value:string
        arguments:string* user:string""",
    "Port": "number:int! name:string protocol:string visibility:Visibility labels:Labels",
    "Ports": "ports:Port*",
    "Discovery": """visibility:Visibility! name:string environment:string location:string
        version:string ports:Ports labels:Labels""",
    "ExecutorInfo": """type:ExecutorType executor_id:Id! framework_id:Id command:CommandInfo
        container:object resources:Resource* name:string source:string data:bytes
        discovery:Discovery shutdown_grace_period:Duration labels:Labels""",
    "KillPolicy": "grace_period:Duration",
    "TaskInfo": """name:string! task_id:Id! agent_id:Id! resources:Resource* executor:ExecutorInfo
        command:CommandInfo container:object health_check:object check:object
        kill_policy:KillPolicy data:bytes labels:Labels discovery:Discovery limits:Scalar{}""",
    "IpAddress": "protocol:IpProtocol=IPv4 ip_address:string",
    "NetworkInfo": "ip_addresses:IpAddress* name:string labels:Labels",
    "ContainerStatus": "container_id:Id network_infos:NetworkInfo* executor_pid:int",
    "TaskStatus": """task_id:Id! state:TaskState! message:string source:Source reason:Reason
        data:bytes agent_id:Id executor_id:Id timestamp:double uuid:bytes healthy:bool
        labels:Labels container_status:ContainerStatus""",

    "SchedulerCall": """framework_id:Id type:SchedulerCallType subscribe:Subscribe accept:Accept
        decline:Decline revive:Roles suppress:Roles kill:Kill shutdown:Shutdown
        acknowledge:Acknowledge reconcile:Reconcile message:Message request:object
        update_framework:Subscribe""",
    "Subscribe": "framework_info:FrameworkInfo! suppressed_roles:string*",
    "Filters": "refuse_seconds:double=5",
    "Launch": "task_infos:TaskInfo*",
    "Operation": "type:string launch:Launch",
    "Accept": "offer_ids:Id* operations:Operation* filters:Filters",
    "Decline": "offer_ids:Id* filters:Filters",
    "Roles": "roles:string*",
    "Kill": "task_id:Id! agent_id:Id kill_policy:KillPolicy",
    "Shutdown": "executor_id:Id! agent_id:Id!",
    "Acknowledge": "agent_id:Id! task_id:Id! uuid:bytes!",
    "TaskReference": "task_id:Id! agent_id:Id",
    "Reconcile": "tasks:TaskReference*",
    "Message": "agent_id:Id! executor_id:Id! data:bytes!",

    "ExecutorCall": """executor_id:Id! framework_id:Id! type:ExecutorCallType
        subscribe:ExecutorSubscribe update:Update message:ExecutorMessage""",
    "ExecutorSubscribe": "unacknowledged_tasks:TaskInfo* unacknowledged_updates:Update*",
    "Update": "status:TaskStatus!",
    "ExecutorMessage": "data:bytes!",

    "OperatorCall": """type:string mark_agent_gone:AgentReference teardown:FrameworkReference
        drain_agent:AgentReference deactivate_agent:AgentReference reactivate_agent:AgentReference
        update_maintenance_schedule:ScheduleUpdate""",
    "ScheduleUpdate": "schedule:object!",
    "AgentReference": "agent_id:Id!",
    "FrameworkReference": "framework_id:Id!",
}

# The values of each enumeration, as a regular expression in which white space means "or".
ENUMERATIONS = {
    "ValueType": "SCALAR RANGES SET TEXT",
    "ReservationType": "UNKNOWN STATIC DYNAMIC",
    "CapabilityType": """UNKNOWN REVOCABLE_RESOURCES TASK_KILLING_STATE GPU_RESOURCES
        SHARED_RESOURCES PARTITION_AWARE MULTI_ROLE RESERVATION_REFINEMENT REGION_AWARE""",
    "VariableType": "UNKNOWN VALUE SECRET",
    "Visibility": "FRAMEWORK CLUSTER EXTERNAL",
    "ExecutorType": "UNKNOWN DEFAULT CUSTOM",
    "IpProtocol": "IPv4 IPv6",
    "TaskState": """TASK_(STAGING STARTING RUNNING KILLING FINISHED FAILED KILLED ERROR LOST
        DROPPED UNREACHABLE GONE GONE_BY_OPERATOR UNKNOWN)""",
    "Source": "SOURCE_(MASTER AGENT EXECUTOR)",
    "Reason": """REASON_(COMMAND_EXECUTOR_FAILED CONTAINER_(LAUNCH_FAILED LIMITATION
        LIMITATION_DISK LIMITATION_MEMORY PREEMPTED UPDATE_FAILED) MAX_COMPLETION_TIME_REACHED
        EXECUTOR_(REGISTRATION_TIMEOUT REREGISTRATION_TIMEOUT TERMINATED UNREGISTERED)
        FRAMEWORK_REMOVED GC_ERROR INVALID_(FRAMEWORKID OFFERS) IO_SWITCHBOARD_EXITED
        MASTER_DISCONNECTED RECONCILIATION RESOURCES_UNKNOWN AGENT_(DISCONNECTED DRAINING REMOVED
        REMOVED_BY_OPERATOR REREGISTERED RESTARTED UNKNOWN) TASK_(KILLED_DURING_LAUNCH
        CHECK_STATUS_UPDATED HEALTH_CHECK_STATUS_UPDATED GROUP_INVALID GROUP_UNAUTHORIZED INVALID
        UNAUTHORIZED UNKNOWN))""",
    "SchedulerCallType": """SUBSCRIBE TEARDOWN ACCEPT DECLINE REVIVE KILL SHUTDOWN ACKNOWLEDGE
        RECONCILE MESSAGE REQUEST SUPPRESS UPDATE_FRAMEWORK""",
    "ExecutorCallType": "SUBSCRIBE UPDATE MESSAGE HEARTBEAT",
}
